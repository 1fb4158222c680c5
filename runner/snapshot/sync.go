package snapshot

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// Sync brings dir, which holds exactly the files of from (nil if it is empty or
// missing), up to date. It touches only what differs and never replaces dir, so
// dir may already be mounted. After an error, dir's content is unknown.
//
// The files are hard links into the store: mount dir read-only.
func (s *Snapshot) Sync(dir string, from Index) error {
	if err := s.sync(filepath.Clean(dir), Diff(from, s.Files)); err != nil {
		return fmt.Errorf("update the job's copy of the project: %w", err)
	}
	return nil
}

func (s *Snapshot) sync(dir string, changes Changes) error {
	// Removals come first, since a file may have become a folder or the reverse.
	for _, path := range slices.Concat(changes.Removed, changes.Modified) {
		if !filepath.IsLocal(path) {
			return fmt.Errorf("the index holds %q, which is outside the folder", path)
		}
		if err := os.Remove(filepath.Join(dir, path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, path := range changes.Removed {
		parent := filepath.Dir(path)
		for parent != "." && syscall.Rmdir(filepath.Join(dir, parent)) == nil {
			parent = filepath.Dir(parent)
		}
	}

	made := map[string]bool{filepath.Dir(dir): true}
	if err := makeFolder(dir, made); err != nil {
		return err
	}
	for _, path := range slices.Concat(changes.Added, changes.Modified) {
		dest := filepath.Join(dir, path)
		if err := makeFolder(filepath.Dir(dest), made); err != nil {
			return err
		}
		if err := place(s.files[path].blob, dest); err != nil {
			return err
		}
	}
	return nil
}

// makeFolder opens dir to the container's user, whatever the umask.
func makeFolder(dir string, made map[string]bool) error {
	if made[dir] {
		return nil
	}
	if err := makeFolder(filepath.Dir(dir), made); err != nil {
		return err
	}
	made[dir] = true
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Chmod(dir, 0o755)
}

func place(b *blob, dest string) error {
	err := os.Link(b.path, dest)
	if errors.Is(err, fs.ErrExist) && sameFile(b.path, dest) {
		return nil // osi/a.json and OSI/a.json, where letter case doesn't count
	}
	if !errors.Is(err, syscall.EMLINK) && !errors.Is(err, syscall.EXDEV) {
		return err
	}
	in, err := os.Open(b.path)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(dest, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, seal(out, b.hash))
}

func sameFile(a, b string) bool {
	infoA, errA := os.Lstat(a)
	infoB, errB := os.Lstat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
