package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// A project is the harness's, with what only this suite does to one.
type project struct {
	*harness.Project
	t *testing.T
}

// newProject returns a project of these files, by path.
func newProject(t *testing.T, files map[string]string) *project {
	t.Helper()
	return &project{harness.NewProject(t, files), t}
}

// newExample returns a copy of the example, with no database.
func newExample(t *testing.T) *project {
	t.Helper()
	return &project{harness.NewExample(t), t}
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
		built.database = []byte(first.Read(harness.ExampleDB))
	}
	p := newExample(t)
	p.Write(harness.ExampleDB, string(built.database))
	return p
}

// fingerprint returns the mode and a hash of the content of everything in the project, by path.
func (p *project) fingerprint() map[string]string {
	p.t.Helper()
	all := map[string]string{}
	p.Must(filepath.WalkDir(p.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		all[path] = info.Mode().String()
		if info.Mode().IsRegular() {
			all[path] += fmt.Sprintf(" %x", sha256.Sum256([]byte(p.Read(path))))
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

// job runs a tool's command, and returns its result.
func (p *project) job(args ...string) result {
	p.t.Helper()
	out := p.CLI(append(args, "--format", "json")...)
	r := decodeResult(p.t, []byte(out.Stdout), out.Stderr)
	r.exit = out.Exit
	return r
}
