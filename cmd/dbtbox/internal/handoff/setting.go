package handoff

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/sandbox/docker"
)

// A setting is the surroundings of one process.
type setting struct {
	// Digest covers the user, the program, the env_file and each setting that can change an answer.
	Digest [sha256.Size]byte
	Dir    string
	Env    map[string]string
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
	var envFile []byte
	if cfg.EnvFile != "" {
		if envFile, err = os.ReadFile(cfg.EnvFile); err != nil {
			return setting{}, err
		}
	}
	c := *cfg // a new setting counts unless it is listed here
	c.File, c.CacheDir, c.LogLevel, c.Format, c.Drain, c.Pool, c.HTTP = "", "", 0, "", 0, config.Pool{}, config.HTTP{}
	data, err := json.Marshal([]any{os.Geteuid(), built.Size(), built.ModTime().UnixNano(), envFile, c})

	s := setting{Digest: sha256.Sum256(data), Env: map[string]string{}}
	s.Dir, _ = os.Getwd() // with none, no relative path leads anywhere
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		s.Env[name] = value
	}
	return s, err
}

// A client and a shell give their programs different variables, so only those that matter are compared.
var (
	readByAll      = regexp.MustCompile(`^(DBT_.*|HOME|PYTHON_DOTENV_DISABLED)$`)
	readByPostgres = regexp.MustCompile(`^(PG|SSL_CERT_)`)
	readByLogins   = regexp.MustCompile(`^(AWS_|GOOGLE_|CLOUDSDK_|SSL_CERT_)|_CA_BUNDLE$|(?i:_proxy)$`)
	// readIntoConfig are in the digest, whether they came as variables or as flags.
	readIntoConfig = regexp.MustCompile(`^DBT_(ENGINE_)?(PROJECT_DIR|PROFILES_DIR|PROFILE|TARGET)$`)
)

// differs returns why a server with this setting can't stand in for the command, or nil.
func (s setting) differs(o offer, r *runner.Runner) error {
	if o.From.Digest != s.Digest {
		return errors.New("the command has other settings, or is another build of dbtbox")
	}
	if err := s.checkArguments(o, r.Tools); err != nil {
		return err
	}
	matters, err := variablesOf(r)
	if err != nil {
		return err
	}
	for _, pair := range [][2]map[string]string{{s.Env, o.From.Env}, {o.From.Env, s.Env}} {
		for name, value := range pair[0] {
			if other, set := pair[1][name]; (!set || other != value) && matters(name) {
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
func variablesOf(r *runner.Runner) (func(name string) bool, error) {
	survey := r.Surveys()[0]
	survey.Lenient = true
	found, err := survey.Profile()
	if err != nil {
		return nil, err
	}
	names := slices.Concat(found.Variables, found.Named, r.Config.Env.Allow, docker.Variables)
	postgres := slices.ContainsFunc(found.Targets, func(t *profile.Target) bool { return t.Postgres != nil })
	logsIn := slices.ContainsFunc(found.Targets, func(t *profile.Target) bool {
		return t.Remote != nil || t.DuckDB != nil && t.DuckDB.Remote != nil
	})
	return func(name string) bool {
		return slices.Contains(names, name) || readByAll.MatchString(name) && !readIntoConfig.MatchString(name) ||
			(postgres || logsIn) && readByPostgres.MatchString(name) || logsIn && readByLogins.MatchString(name)
	}, nil
}
