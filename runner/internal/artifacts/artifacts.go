// Package artifacts carries dbt's artifacts across the sandbox's wall: out of an EXECUTION job for
// a person to keep, and into one as its --state. It doesn't read what they say.
package artifacts

import (
	"cmp"
	"context"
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

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/internal/targetdir"
)

const (
	// kept is how many jobs' artifacts stay in the state folder.
	kept = 10

	maxFiles = 200_000
	maxBytes = 2 << 30
)

var (
	// StateFiles are those that --state reads, with the one that it needs first.
	StateFiles = []string{"manifest.json", "run_results.json", "sources.json"}
	// dbt's pickle and its parse cache are left behind: a dbt on the host would run what is in them.
	topFiles = append([]string{"catalog.json", "semantic_manifest.json", "index.html", "static_index.html"}, StateFiles...)
	folders  = []string{"compiled", "run"}
)

// Save copies a finished job's artifacts from its untrusted folder to dst, or to the state folder
// if dst is empty. It returns the folder that they went to. It follows no link in a project.
// assets are the project's folders of files for its documentation.
func Save(projects hostpath.Projects, from, dst, stateDir, jobID string, assets ...string) (string, error) {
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
	classed, err := projects.Classify(dst)
	if err != nil {
		return "", err
	}
	source, err := hostpath.OpenRoot(hostpath.Follow(from))
	if err != nil {
		return "", err
	}
	defer source.Close()
	err = copyTree(source, classed.String(), func(name string, isDir bool) bool {
		if slices.ContainsFunc(assets, func(dir string) bool { return isAsset(dir, name, isDir) }) {
			return true
		}
		top, _, nested := strings.Cut(name, "/")
		if isDir || nested {
			return slices.Contains(folders, top) && (isDir || isCode(name))
		}
		return slices.Contains(topFiles, name)
	})
	if errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENOTDIR) {
		return "", fmt.Errorf("a part of %q is a file, or a link inside a project: remove it, or give --target-path the real folder", dst)
	}
	return dst, err
}

func isCode(name string) bool {
	return slices.Contains([]string{".sql", ".py", ".csv"}, path.Ext(name))
}

// WriteCode writes compiled code below a folder of the operator's. A container chose the names.
func WriteCode(dir string, files map[string]string) error {
	if len(files) > maxFiles {
		return fmt.Errorf("there are more than %d files", maxFiles)
	}
	root, err := hostpath.MakeRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, code := range files {
		if !isCode(name) {
			continue
		}
		if err := cmp.Or(root.MkdirAll(path.Dir(name), 0o755), replace(root, name, strings.NewReader(code))); err != nil {
			return err
		}
	}
	return nil
}

// isAsset reports whether a name is a picture or a PDF in a folder, or may lead to one.
func isAsset(folder, name string, isDir bool) bool {
	if isDir {
		return hostpath.Within(folder, name) || hostpath.Within(name, folder)
	}
	return hostpath.Within(folder, name) && slices.Contains(targetdir.AssetTypes, strings.ToLower(path.Ext(name)))
}

// OpenState opens the folder that --state names. No link leads it out of a project.
func OpenState(projects hostpath.Projects, state string) (*os.Root, error) {
	from, err := filepath.Abs(state)
	if err == nil {
		from, _, err = projects.Resolve(from)
	}
	if err != nil {
		return nil, fmt.Errorf("%q: %w; give the folder's real path", state, err)
	}
	return hostpath.OpenRoot(from)
}

// CopyState copies the files that --state reads.
func CopyState(projects hostpath.Projects, state, dst string) error {
	from, err := OpenState(projects, state)
	if err != nil {
		return err
	}
	defer from.Close()
	return copyTree(from, hostpath.Follow(dst), func(name string, isDir bool) bool { return !isDir && slices.Contains(StateFiles, name) })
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

// copyTree copies the wanted regular files to a resolved path. No link leads it out of either folder.
func copyTree(source *os.Root, dst string, wanted func(name string, isDir bool) bool) error {
	target, err := hostpath.MakeRoot(dst)
	if err != nil {
		return err
	}
	defer target.Close()

	files, room := 0, io.LimitedReader{N: maxBytes + 1}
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
			return carry(source, target, name, &room)
		}
		return nil
	})
}

// carry copies one file, and takes its size from room.
func carry(source, target *os.Root, name string, room *io.LimitedReader) error {
	in, err := hostpath.Regular(source.OpenFile(name, hostpath.NoWait, 0))
	if err != nil {
		return err
	}
	defer in.Close()
	room.R = in
	if err := replace(target, name, room); err != nil || room.N > 0 {
		return err
	}
	return fmt.Errorf("they take more than %d GiB", maxBytes>>30)
}

// replace writes a new file in place of any of that name, which may be a link.
func replace(root *os.Root, name string, content io.Reader) error {
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return hostpath.Copy(context.Background(), root, name, 0o644, content)
}
