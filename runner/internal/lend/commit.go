package lend

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// Commit does to the output folder what the build did to its copy. Call it once, after the container
// is gone. It returns the names that it would not write: links, code, hidden files, and whatever
// would take the place of a file that jobs may not see.
//
// Each file is replaced in one step. Those that the build left alone are not touched.
func (d *Draft) Commit() (refused []string, _ error) {
	draft, err := os.OpenRoot(d.dir)
	if err != nil {
		return nil, err
	}
	defer draft.Close()
	written, refused, err := d.survey(draft)
	if err != nil {
		return nil, err
	}
	// Removals come first, since a file may have become a folder or the reverse.
	if err := d.removeDeleted(draft); err != nil {
		return nil, err
	}
	for _, name := range written {
		switch err := d.save(draft, name); {
		case errors.Is(err, errKey), errors.Is(err, hostpath.ErrNotRegular), errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENOTDIR):
			refused = append(refused, name)
		case err != nil:
			return refused, fmt.Errorf("save %.200q: %w", name, err)
		}
	}
	return refused, nil
}

// survey sorts what is new or changed in the build's copy.
func (d *Draft) survey(draft *os.Root) (written, refused []string, _ error) {
	names := 0
	err := fs.WalkDir(draft.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if names++; names > maxNames {
			return errTooMany
		}
		switch hidden := withheld(entry.Name()); {
		case entry.IsDir() && hidden:
			refused = append(refused, name)
			return fs.SkipDir
		case entry.IsDir():
		case hidden || !entry.Type().IsRegular() || !d.isData(File{Name: name, Path: path.Join(d.Dir, name)}):
			refused = append(refused, name)
		default:
			if now, err := draft.Lstat(name); err != nil || !same(d.lent[name].copy, now) {
				written = append(written, name)
			}
		}
		return nil
	})
	return written, refused, err
}

func same(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// removeDeleted removes what the build did, unless somebody else has changed it since.
func (d *Draft) removeDeleted(draft *os.Root) error {
	for name, lent := range d.lent {
		if now, err := draft.Lstat(name); err == nil && !now.IsDir() {
			continue
		}
		if err := d.remove(name, func(now fs.FileInfo) bool { return same(lent.original, now) }); err != nil {
			return err
		}
	}
	for _, name := range slices.Backward(d.folders) {
		if now, err := draft.Lstat(name); err != nil || !now.IsDir() {
			_ = d.remove(name, fs.FileInfo.IsDir) // one that holds other files stays
		}
	}
	return nil
}

func (d *Draft) remove(name string, still func(fs.FileInfo) bool) error {
	dir, err := hostpath.OpenRoot(path.Join(d.Dir, path.Dir(name)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	if now, err := dir.Lstat(path.Base(name)); err == nil && still(now) {
		return dir.Remove(path.Base(name))
	}
	return nil
}

// save copies a file. A copy, unlike a rename, carries over nothing but bytes: no owner, mode or
// second link of the job's choosing.
func (d *Draft) save(draft *os.Root, name string) error {
	dst, mode := path.Join(d.Dir, name), fs.FileMode(0o644)
	if old, err := open(dst); err == nil {
		info, err := old.Stat()
		if err := errors.Join(err, old.Close()); err != nil {
			return err
		}
		mode = info.Mode() & 0o666
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	src, err := hostpath.Regular(draft.OpenFile(name, hostpath.NoWait, 0))
	if err != nil {
		return err
	}
	defer src.Close()
	dir, err := makeOwnFolder(path.Dir(dst))
	if err != nil {
		return err
	}
	defer dir.Close()

	// The name follows from the file's, so the next build removes what a killed one left.
	part := fmt.Sprintf(".dbtbox-%.8x", sha256.Sum256([]byte(name)))
	_ = dir.Remove(part)
	if err := hostpath.Copy(context.Background(), dir, part, mode, src); err != nil {
		return err
	}
	if err = adopt(dir, part); err == nil {
		err = dir.Rename(part, path.Base(name))
	}
	if err != nil {
		return errors.Join(err, dir.Remove(part))
	}
	return nil
}

// adopt gives what root has made to the owner of its folder.
func adopt(dir *os.Root, name string) error {
	info, err := dir.Stat(".")
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return dir.Lchown(name, int(owner.Uid), int(owner.Gid))
}
