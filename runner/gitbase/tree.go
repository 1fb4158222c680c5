package gitbase

import (
	"fmt"
	"io"
	"io/fs"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/dbtbox/dbtbox/runner/snapshot"
)

// maxMetadata bounds the objects that are decoded in memory.
const maxMetadata = 16 << 20

// metadata reads a commit, a tag or a tree.
func (r *repository) metadata(hash plumbing.Hash) (plumbing.EncodedObject, error) {
	obj, err := r.storage.EncodedObject(plumbing.AnyObject, hash)
	if err == nil && obj.Size() > maxMetadata {
		return nil, fmt.Errorf("%w: object %.12s is larger than %d MiB", ErrUnreadable, hash, maxMetadata>>20)
	}
	return obj, err
}

// tree is a git tree as a snapshot.Tree. It is read only when it is listed,
// which a commit that the source remembers never is.
type tree struct {
	repo   *repository
	hash   plumbing.Hash
	hashes map[string]plumbing.Hash // filled by Entries
}

func (t *tree) Entries() ([]snapshot.Entry, error) {
	obj, err := t.repo.metadata(t.hash)
	if err != nil {
		return nil, unreadable(err)
	}
	decoded, err := object.DecodeTree(t.repo.storage, obj)
	if err != nil {
		return nil, unreadable(err)
	}
	t.hashes = make(map[string]plumbing.Hash, len(decoded.Entries))
	entries := make([]snapshot.Entry, len(decoded.Entries))
	for i, e := range decoded.Entries {
		t.hashes[e.Name] = e.Hash
		entries[i] = snapshot.Entry{Name: e.Name, Type: typeOf(e.Mode)}
	}
	return entries, nil
}

func typeOf(mode filemode.FileMode) fs.FileMode {
	switch mode {
	case filemode.Regular, filemode.Executable, filemode.Deprecated:
		return 0
	case filemode.Dir:
		return fs.ModeDir
	case filemode.Symlink:
		return fs.ModeSymlink
	case filemode.Submodule:
		return fs.ModeDir | fs.ModeIrregular
	default:
		return fs.ModeIrregular
	}
}

func (t *tree) Subtree(name string) (snapshot.Tree, error) {
	return &tree{repo: t.repo, hash: t.hashes[name]}, nil
}

func (t *tree) Size(name string) (int64, error) {
	size, err := t.repo.storage.EncodedObjectSize(t.hashes[name])
	if err != nil {
		return 0, unreadable(err)
	}
	return max(size, 0), nil
}

func (t *tree) Open(name string) (io.ReadCloser, error) {
	obj, err := t.repo.storage.EncodedObject(plumbing.BlobObject, t.hashes[name])
	if err != nil {
		return nil, unreadable(err)
	}
	r, err := obj.Reader()
	if err != nil {
		return nil, unreadable(err)
	}
	return r, nil
}
