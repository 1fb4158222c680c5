package snapshot

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/internal/watch"
)

// trailLife bounds how long a change can go unseen that the kernel does not report: a write through
// a memory map that is still open, or a file system mounted inside the project.
const trailLife = time.Minute

// A trail is all that one scan depended on. While it holds, another scan would find the same. The
// kernel reports on the folders and files that were read; the ways to them are looked at again.
//
// A nil trail notes nothing, and never holds.
type trail struct {
	changes *watch.Set
	checks  map[string]func() bool // each reports whether a way still leads where it did
}

func newTrail(now func() time.Time, excluded func() []string) *trail {
	began, paths := now(), excluded()
	return &trail{changes: watch.New(), checks: map[string]func() bool{
		"age":     func() bool { return now().Sub(began).Abs() < trailLife },
		"exclude": func() bool { return slices.Equal(excluded(), paths) },
	}}
}

func (t *trail) holds() bool {
	if t == nil || t.changes.Changed() {
		return false
	}
	for _, check := range t.checks {
		if !check() {
			return false
		}
	}
	return true
}

// resolved notes where a path's links led, which is "" if to nothing.
func (t *trail) resolved(path, target string) {
	if t != nil {
		t.checks["link\x00"+path+"\x00"+target] = func() bool {
			now, _ := filepath.EvalSymlinks(path)
			return now == target
		}
	}
}

// opened notes which folder a path of the operator's led to, which is nil if to none.
func (t *trail) opened(dir string, f *os.File) {
	if t == nil {
		return
	}
	key := "folder\x00" + dir
	if same := t.checks[key]; same != nil {
		if !same() {
			t.changes.Doubt()
		}
		return
	}
	was, _ := f.Stat() // nil for none
	t.checks[key] = func() bool {
		again, err := hostpath.OpenFolder(dir)
		if err != nil {
			return was == nil
		}
		defer again.Close()
		is, _ := again.Stat()
		return os.SameFile(was, is)
	}
}

func (t *trail) entered(folder int) {
	if t != nil {
		t.changes.Folder(folder)
	}
}

func (t *trail) used(folder int, name string) {
	if t != nil {
		t.changes.File(folder, name)
	}
}

func (t *trail) close() {
	if t != nil {
		t.changes.Close()
	}
}
