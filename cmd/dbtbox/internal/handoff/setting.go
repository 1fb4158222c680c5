package handoff

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/internal/kube"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/sandbox/docker"
)

// A setting is the surroundings of one process.
type setting struct {
	// Digests cover the user, the program, the env_file and each setting that can change an answer, by name.
	Digests map[string][sha256.Size]byte
	Dir     string
	Env     map[string]string
	// Followed are those of dbt's variables that say no more than the settings do.
	Followed map[string]bool
}

func settingOf(cfg *config.Config) (setting, error) {
	program, err := os.Executable()
	if err != nil {
		return setting{}, err
	}
	built, err := os.Stat(program)
	if err != nil {
		return setting{}, err
	}
	parts := map[string]any{"user": os.Geteuid(), "build of dbtbox": []int64{built.Size(), built.ModTime().UnixNano()}}
	if cfg.EnvFile != "" {
		if parts["content of the env_file"], err = os.ReadFile(cfg.EnvFile); err != nil {
			return setting{}, err
		}
	}
	for field, value := range reflect.ValueOf(*cfg).Fields() {
		if key := field.Tag.Get("key"); !slices.Contains(changeNoAnswer, key) {
			parts[key] = value.Interface()
		}
	}

	s := setting{Digests: map[string][sha256.Size]byte{}, Env: map[string]string{}, Followed: map[string]bool{}}
	for name, part := range parts {
		data, err := json.Marshal(part)
		if err != nil {
			return setting{}, err
		}
		s.Digests[name] = sha256.Sum256(data)
	}
	s.Dir, _ = os.Getwd() // with none, no relative path leads anywhere
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		s.Env[name] = value
	}
	for name, chosen := range map[string]string{"PROJECT_DIR": cfg.ProjectDirs[0], "PROFILES_DIR": cfg.ProfilesDir, "PROFILE": cfg.Profile, "TARGET": cfg.Target} {
		for _, spelt := range []string{"DBT_" + name, "DBT_ENGINE_" + name} {
			s.Followed[spelt] = s.Env[spelt] == chosen || filepath.Join(s.Dir, s.Env[spelt]) == chosen
		}
	}
	return s, nil
}

// changeNoAnswer are the keys that may differ. A new setting counts unless it is listed here.
var changeNoAnswer = []string{"", "-", "log_level", "format", "drain", "pool", "http"}

// A client and a shell give their programs different variables, so only those that matter are compared.
var (
	readByAll      = regexp.MustCompile(`^(DBT_.*|HOME|PYTHON_DOTENV_DISABLED)$`)
	readByPostgres = regexp.MustCompile(`^(PG|SSL_CERT_)`)
	readByLogins   = regexp.MustCompile(`^(AWS_|GOOGLE_|CLOUDSDK_|SSL_CERT_)|_CA_BUNDLE$|(?i:_proxy)$`)
)

// differs returns why a server with this setting can't stand in for the command, or nil.
func (s setting) differs(o offer, r *runner.Runner) error {
	for _, name := range slices.Sorted(maps.Keys(s.Digests)) {
		if o.From.Digests[name] != s.Digests[name] {
			return fmt.Errorf("the command has another %s", name)
		}
	}
	if err := s.checkArguments(o, r.Tools); err != nil {
		return err
	}
	matters, err := variablesOf(r)
	if err != nil {
		return err
	}
	for _, pair := range [][2]setting{{s, o.From}, {o.From, s}} {
		for name, value := range pair[0].Env {
			if other, set := pair[1].Env[name]; (!set || other != value) && matters(name, pair[0].Followed[name]) {
				return fmt.Errorf("the command has another value of %q", name)
			}
		}
	}
	return nil
}

// checkArguments declines vars, with which the profile could read other variables, and what could
// be a path from another working folder.
func (s setting) checkArguments(o offer, tools []*runner.Tool) error {
	var given map[string]json.RawMessage
	i := slices.IndexFunc(tools, func(t *runner.Tool) bool { return t.Name == o.Tool })
	if i < 0 || tools[i].Class() != runner.ReadOnly || json.Unmarshal(o.Args, &given) != nil {
		return fmt.Errorf("%.100q is no READ_ONLY call", o.Tool)
	}
	for _, p := range tools[i].Params() {
		mayBePath := p.Operator && p.Kind != runner.KindBool && len(p.Choices) == 0
		if given[p.Name] != nil && (p.Execution || p.Kind == runner.KindYAML || mayBePath && o.From.Dir != s.Dir) {
			return fmt.Errorf("the command has the argument %s", p.Name)
		}
	}
	return nil
}

// variablesOf returns a test for the variables that a job on the runner's one project may read.
func variablesOf(r *runner.Runner) (func(name string, followed bool) bool, error) {
	survey := r.Surveys()[0]
	survey.Lenient = true
	found, err := survey.Profile()
	if err != nil {
		return nil, err
	}
	names := slices.Concat(found.Variables, found.Named, r.Config.Env.Allow, docker.Variables, kube.Variables)
	postgres := slices.ContainsFunc(found.Targets, func(t *profile.Target) bool { return t.Postgres != nil })
	logsIn := slices.ContainsFunc(found.Targets, func(t *profile.Target) bool {
		return t.Remote != nil || t.DuckDB != nil && t.DuckDB.Remote != nil
	})
	return func(name string, followed bool) bool {
		return slices.Contains(names, name) || readByAll.MatchString(name) && !followed ||
			(postgres || logsIn) && readByPostgres.MatchString(name) || logsIn && readByLogins.MatchString(name)
	}, nil
}
