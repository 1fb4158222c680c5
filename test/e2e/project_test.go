package e2e

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	exampleDir = "../../examples/bikeshare"
	exampleDB  = "bikeshare.duckdb"
)

// A project is a dbt project with an operator of its own: a home, a state folder and an environment.
type project struct {
	t     *testing.T
	root  string // holds dir, home and state, and is free for other files
	dir   string
	home  string
	state string
	env   []string // NAME=value, added to each dbtbox's environment
}

// newProject returns a project of these files, by path.
func newProject(t *testing.T, files map[string]string) *project {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p := &project{t: t, root: root, dir: filepath.Join(root, "project"), home: filepath.Join(root, "home"), state: filepath.Join(root, "state")}
	p.must(errors.Join(os.Mkdir(p.dir, 0o755), os.Mkdir(p.home, 0o755)))
	for path, content := range files {
		p.write(path, content)
	}
	return p
}

// newExample returns a copy of the example, with no database.
func newExample(t *testing.T) *project {
	t.Helper()
	p := newProject(t, nil)
	p.must(os.CopyFS(p.dir, os.DirFS(exampleDir)))
	p.must(os.RemoveAll(p.path(exampleDB)))
	return p
}

var built struct {
	sync.Mutex
	database []byte
}

// newBuiltExample returns a copy of the example, with the database that `dbtbox build` made of it.
func newBuiltExample(t *testing.T) *project {
	t.Helper()
	built.Lock()
	defer built.Unlock()
	if built.database == nil {
		first := newExample(t)
		first.job("build").mustSucceed()
		built.database = []byte(first.read(exampleDB))
	}
	p := newExample(t)
	p.write(exampleDB, string(built.database))
	return p
}

func (p *project) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// path resolves a path relative to the project. An absolute one stays as it is.
func (p *project) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.dir, name)
}

func (p *project) write(name, content string) {
	p.t.Helper()
	p.must(os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	p.must(os.WriteFile(p.path(name), []byte(content), 0o644))
}

func (p *project) read(name string) string {
	p.t.Helper()
	data, err := os.ReadFile(p.path(name))
	p.must(err)
	return string(data)
}

// edit replaces the first occurrence of some text in a file.
func (p *project) edit(name, old, with string) {
	p.t.Helper()
	content := p.read(name)
	if !strings.Contains(content, old) {
		p.t.Fatalf("%s does not contain %q", name, old)
	}
	p.write(name, strings.Replace(content, old, with, 1))
}

// fingerprint returns the mode and a hash of the content of everything in the project, by path.
func (p *project) fingerprint() map[string]string {
	p.t.Helper()
	all := map[string]string{}
	p.must(filepath.WalkDir(p.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		all[path] = info.Mode().String()
		if info.Mode().IsRegular() {
			all[path] += fmt.Sprintf(" %x", sha256.Sum256([]byte(p.read(path))))
		}
		return nil
	}))
	return all
}

func (p *project) mustBeUnchanged(before map[string]string) {
	p.t.Helper()
	if diff := cmp.Diff(before, p.fingerprint()); diff != "" {
		p.t.Fatalf("the project changed:\n%s", diff)
	}
}

// inherited begin the variables that aim the suite at an engine and an image, or that an image's build needs.
var inherited = []string{"PATH=", "DOCKER_", "DBTBOX_ENGINE_", "DBTBOX_IMAGE_", "PIP_", "SSL_CERT_FILE=", "REQUESTS_CA_BUNDLE="}

// command returns dbtbox, to be run in the project as its operator.
func (p *project) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Dir = p.dir
	for _, variable := range os.Environ() {
		if slices.ContainsFunc(inherited, func(prefix string) bool { return strings.HasPrefix(variable, prefix) }) {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cache, _ := os.UserCacheDir()
	cmd.Env = append(cmd.Env, "HOME="+p.home, "XDG_CACHE_HOME="+cache, "DBTBOX_STATE_DIR="+p.state, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	cmd.Env = append(cmd.Env, p.env...)
	return cmd
}

// An outcome is how a command ended.
type outcome struct {
	stdout, stderr string
	exit           int
}

// cli runs a command to its end.
func (p *project) cli(args ...string) outcome {
	p.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := p.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		p.t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// job runs a tool's command, and returns its result.
func (p *project) job(args ...string) result {
	p.t.Helper()
	out := p.cli(append(args, "--format", "json")...)
	r := decodeResult(p.t, []byte(out.stdout), out.stderr)
	r.exit = out.exit
	return r
}
