package snapshot

import (
	"io"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// Linux's own limits on links.
const (
	maxLinkHops   = 40
	maxLinkLength = 4096
)

// A Tree is a folder in a Version. Nothing it returns is trusted.
type Tree interface {
	// Entries lists the folder. A folder whose content the version does not
	// hold, such as a submodule, has the type fs.ModeDir|fs.ModeIrregular.
	Entries() ([]Entry, error)
	Subtree(name string) (Tree, error)
	// Size and Open give a file's content, or a link's target.
	Size(name string) (int64, error)
	Open(name string) (io.ReadCloser, error)
}

// treeVolume shows a Tree at the host path dir, with nothing around it.
type treeVolume struct {
	dir string
	top *treeFolder
}

func (v treeVolume) open(dir string) (folder, error) { return v.folder(dir) }

func (v treeVolume) folder(dir string) (*treeFolder, error) {
	if !hostpath.Within(v.dir, dir) {
		return nil, errOutside
	}
	f := v.top
	for name := range strings.FieldsFuncSeq(dir[len(v.dir):], func(r rune) bool { return r == '/' }) {
		var err error
		if f, err = f.child(name); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (v treeVolume) resolve(p string) (string, error) {
	done, todo := "/", strings.Split(p, "/")
	for hops := 0; len(todo) > 0; {
		next := path.Join(done, todo[0])
		todo = todo[1:]
		if hostpath.Within(next, v.dir) {
			done = next
			continue
		}
		f, err := v.folder(path.Dir(next))
		if err != nil {
			return "", err
		}
		target, isLink, err := f.readlink(path.Base(next))
		if err != nil {
			return "", err
		}
		if !isLink {
			done = next
			continue
		}
		if hops++; hops > maxLinkHops {
			return "", syscall.ELOOP
		}
		if path.IsAbs(target) {
			done = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	return done, nil
}

type treeFolder struct {
	tree     Tree
	types    map[string]fs.FileMode
	children map[string]*treeFolder
}

// index lists the folder once, keeping only names that a real folder could hold.
func (t *treeFolder) index() error {
	if t.types != nil {
		return nil
	}
	entries, err := t.tree.Entries()
	if err != nil {
		return err
	}
	t.types, t.children = make(map[string]fs.FileMode, len(entries)), map[string]*treeFolder{}
	for _, e := range entries {
		if e.Name != "" && e.Name != "." && e.Name != ".." && !strings.ContainsAny(e.Name, "/\x00") {
			t.types[e.Name] = e.Type
		}
	}
	return nil
}

func (t *treeFolder) typeOf(name string) (fs.FileMode, error) {
	if err := t.index(); err != nil {
		return 0, err
	}
	mode, ok := t.types[name]
	if !ok {
		return 0, syscall.ENOENT
	}
	return mode, nil
}

func (t *treeFolder) list() ([]Entry, error) {
	err := t.index()
	entries := make([]Entry, 0, len(t.types))
	for name, mode := range t.types {
		entries = append(entries, Entry{Name: name, Type: mode})
	}
	return entries, err
}

func (t *treeFolder) stat(name string) (fs.FileMode, stamp, error) {
	mode, err := t.typeOf(name)
	if err != nil || !mode.IsRegular() {
		return mode, stamp{}, err
	}
	size, err := t.tree.Size(name)
	return mode, stamp{size: size}, err
}

func (t *treeFolder) enter(name string) (folder, error) { return t.child(name) }

func (t *treeFolder) child(name string) (*treeFolder, error) {
	switch mode, err := t.typeOf(name); {
	case err != nil:
		return nil, err
	case !mode.IsDir():
		return nil, syscall.ENOTDIR
	case mode != fs.ModeDir:
		return nil, errElsewhere
	}
	if t.children[name] == nil {
		tree, err := t.tree.Subtree(name)
		if err != nil {
			return nil, err
		}
		t.children[name] = &treeFolder{tree: tree}
	}
	return t.children[name], nil
}

func (t *treeFolder) readlink(name string) (target string, ok bool, err error) {
	if mode, err := t.typeOf(name); err != nil || !isLink(mode) {
		return "", false, err
	}
	r, err := t.tree.Open(name)
	if err != nil {
		return "", false, err
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(r, maxLinkLength))
	return string(text), true, err
}

func (t *treeFolder) load(name string, store *Store, limit int64) (*blob, stamp, error) {
	r, err := t.tree.Open(name)
	if err != nil {
		return nil, stamp{}, err
	}
	defer r.Close()
	b, err := store.put(io.LimitReader(r, limit+1)) // the stated size may be a lie
	if err == nil && b.size > limit {
		store.release(b)
		return nil, stamp{}, ErrLimit
	}
	return b, stamp{}, err
}

func (t *treeFolder) watch(string) {}

func (t *treeFolder) close() {}
