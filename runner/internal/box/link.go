package box

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Link brings dir, which holds exactly the files with the hashes in held, up to date. It touches
// only what differs and never replaces dir, so dir may already be mounted.
//
// The files are hard links, so dir must be mounted read-only.
func Link(dir string, files Files, held map[string]string) error {
	dir, wanted := filepath.Clean(dir), files.tree()
	// Removals come first, since a file may have become a folder or the reverse.
	for name, hash := range held {
		if wanted.hashes[name] == hash {
			continue
		}
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the index holds %q, which is outside the folder", name)
		}
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		_, stays := wanted.hashes[name]
		for parent := filepath.Dir(name); !stays && parent != "." && syscall.Rmdir(filepath.Join(dir, parent)) == nil; {
			parent = filepath.Dir(parent)
		}
	}

	made := madeFolders{filepath.Dir(dir): true}
	if err := made.add(dir); err != nil {
		return err
	}
	for name, hash := range wanted.hashes {
		if held[name] == hash {
			continue
		}
		file := filepath.Join(dir, name)
		if err := made.add(filepath.Dir(file)); err != nil {
			return err
		}
		if err := linkFile(wanted.source(name), file); err != nil {
			return err
		}
	}
	return nil
}

// madeFolders are folders that are known to be there.
type madeFolders map[string]bool

// add makes a folder below a known one, open to the box's user whatever the umask.
func (made madeFolders) add(dir string) error {
	if made[dir] {
		return nil
	}
	if err := made.add(filepath.Dir(dir)); err != nil {
		return err
	}
	made[dir] = true
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Chmod(dir, 0o755)
}

func linkFile(source, file string) error {
	linkErr := os.Link(source, file)
	if linkErr == nil {
		return nil
	}
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if there, _ := os.Lstat(file); os.SameFile(info, there) {
		return nil // osi/a.json and OSI/a.json, where letter case doesn't count
	}
	if !errors.Is(linkErr, syscall.EMLINK) && !errors.Is(linkErr, syscall.EXDEV) {
		return linkErr
	}
	content, err := os.Open(source)
	if err != nil {
		return err
	}
	defer content.Close()
	return errors.Join(create(file, content), os.Chtimes(file, time.Time{}, info.ModTime()))
}

func create(file string, content io.Reader) error {
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Chmod(0o444), out.Close())
}
