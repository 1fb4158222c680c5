package harness

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/client"
)

// ExampleDB is the example's database, relative to the project.
const ExampleDB = "bikeshare.duckdb"

// A Project is a dbt project with an operator of its own: a home, a state folder and an
// environment. A test may change the fields before it runs a command. Any failure ends the test.
type Project struct {
	Root   string // holds Dir, Home and State, and is free for other files
	Dir    string
	Home   string
	State  string
	Env    []string       // NAME=value, added to each command's environment
	Binary string         // the operator's dbtbox
	Engine *client.Client // for the test to look with

	tb testing.TB
}

// NewProject returns a project of these files, by path.
func NewProject(tb testing.TB, files map[string]string) *Project {
	tb.Helper()
	dbtbox, err := underTest()
	Must(tb, err)
	root, err := filepath.EvalSymlinks(tb.TempDir())
	Must(tb, err)
	p := &Project{
		Root: root, Dir: filepath.Join(root, "project"), Home: filepath.Join(root, "home"), State: filepath.Join(root, "state"),
		Binary: dbtbox.binary, Engine: ConnectEngine(tb, ""), tb: tb,
	}
	p.Must(errors.Join(os.Mkdir(p.Dir, 0o755), os.Mkdir(p.Home, 0o755)))
	for path, content := range files {
		p.Write(path, content)
	}
	return p
}

// NewExample returns a copy of the example, with no database and no semantic layer.
func NewExample(tb testing.TB) *Project {
	tb.Helper()
	p := NewExampleWithMetrics(tb)
	p.Must(os.RemoveAll(p.Path(ExampleMetrics)))
	return p
}

// ExampleMetrics is the folder that has the example's semantic layer and its time spine.
const ExampleMetrics = "models/metrics"

// NewExampleWithMetrics returns a copy of the whole example, with no database.
func NewExampleWithMetrics(tb testing.TB) *Project {
	tb.Helper()
	p := NewProject(tb, nil)
	p.Must(os.CopyFS(p.Dir, os.DirFS(InRepository("examples/bikeshare"))))
	p.Must(os.RemoveAll(p.Path(ExampleDB)))
	return p
}

// Must ends the project's test if there is an error.
func (p *Project) Must(err error) {
	p.tb.Helper()
	Must(p.tb, err)
}

// Path resolves a path relative to the project. An absolute one stays as it is.
func (p *Project) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.Dir, name)
}

// Write writes a file, and makes its folders.
func (p *Project) Write(name, content string) {
	p.tb.Helper()
	p.Must(os.MkdirAll(filepath.Dir(p.Path(name)), 0o755))
	p.Must(os.WriteFile(p.Path(name), []byte(content), 0o644))
}

// Read returns a file's content.
func (p *Project) Read(name string) string {
	p.tb.Helper()
	data, err := os.ReadFile(p.Path(name))
	p.Must(err)
	return string(data)
}

// Edit replaces the first occurrence of some text in a file.
func (p *Project) Edit(name, old, with string) {
	p.tb.Helper()
	content := p.Read(name)
	if !strings.Contains(content, old) {
		p.tb.Fatalf("%s does not contain %q", name, old)
	}
	p.Write(name, strings.Replace(content, old, with, 1))
}
