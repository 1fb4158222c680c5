// Package artifacts carries dbt's artifacts across the sandbox's wall: out of an EXECUTION job for
// a person to keep, and into one as its --state. It doesn't read what they say.
package artifacts

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	// kept is how many jobs' artifacts stay in the state folder.
	kept = 10

	maxFiles = 200_000
	maxBytes = 2 << 30
)

var (
	stateFiles = []string{"manifest.json", "run_results.json", "sources.json"}
	// dbt's pickle and its parse cache are left behind: a dbt on the host would run what is in them.
	topFiles = append([]string{"catalog.json", "semantic_manifest.json", "index.html"}, stateFiles...)
	folders  = []string{"compiled", "run"}
)

// Save copies a finished job's artifacts from its untrusted folder to dst, or to the state folder
// if dst is empty. It returns the folder that they went to.
func Save(from, dst, stateDir, jobID string) (string, error) {
	if dst == "" {
		parent := filepath.Join(stateDir, "artifacts")
		if err := prune(parent); err != nil {
			return "", err
		}
		dst = filepath.Join(parent, jobID)
	}
	dst, err := filepath.Abs(dst)
	if err != nil {
		return "", err
	}
	return dst, copyTree(from, dst, func(name string, isDir bool) bool {
		top, _, nested := strings.Cut(name, "/")
		if isDir || nested {
			return slices.Contains(folders, top) && (isDir || path.Ext(name) == ".sql" || path.Ext(name) == ".py" || path.Ext(name) == ".csv")
		}
		return slices.Contains(topFiles, name)
	})
}

// CopyState copies the files that --state reads.
func CopyState(from, dst string) error {
	return copyTree(from, dst, func(name string, isDir bool) bool { return !isDir && slices.Contains(stateFiles, name) })
}

// prune makes room for one more job's folder. Job ids sort by time.
func prune(parent string) error {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(parent)
	for _, old := range entries[:max(0, len(entries)-kept+1)] {
		err = errors.Join(err, os.RemoveAll(filepath.Join(parent, old.Name())))
	}
	return err
}

// copyTree copies the wanted regular files. No link leads it out of either folder.
func copyTree(from, dst string, wanted func(name string, isDir bool) bool) error {
	source, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(dst, 0o755); err != nil {
		return err
	}
	target, err := os.OpenRoot(dst)
	if err != nil {
		return err
	}
	defer target.Close()

	files, room := 0, int64(maxBytes)
	return fs.WalkDir(source.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if files++; files > maxFiles {
			return fmt.Errorf("there are more than %d files", maxFiles)
		}
		switch isDir := entry.IsDir(); {
		case isDir && !wanted(name, true):
			return fs.SkipDir
		case isDir:
			return target.MkdirAll(name, 0o755)
		case entry.Type().IsRegular() && wanted(name, false):
			return copyFile(source, target, name, &room)
		}
		return nil
	})
}

func copyFile(source, target *os.Root, name string, room *int64) error {
	in, err := source.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	// A new file, since the old one may be a link to something else in the folder.
	if err := target.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	out, err := target.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	n, err := io.Copy(out, io.LimitReader(in, *room+1))
	if *room -= n; err == nil && *room < 0 {
		err = fmt.Errorf("they take more than %d GiB", maxBytes>>30)
	}
	return errors.Join(err, out.Chmod(0o644), out.Close())
}
