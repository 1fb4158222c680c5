package profile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	maxFileSize = 1 << 20 // of profiles.yml, a pin or a key file
	maxPath     = 4096
	maxLinks    = 40
)

var errLinkLeaves = errors.New("a link inside the project leads out of it")

// disk resolves the paths that a profile names, knowing which folders an agent
// can edit. Its answers hold for the moment of the call: whoever opens a path
// later must follow no link in it.
type disk struct {
	project, home string
	roots         []root
}

type root struct {
	path string
	info fs.FileInfo
}

func newDisk(l Lookup) (*disk, error) {
	d := &disk{home: l.Home}
	for _, dir := range append([]string{l.ProjectDir}, l.Served...) {
		if !filepath.IsAbs(dir) {
			return nil, fmt.Errorf("the project folder %q is not an absolute path", dir)
		}
		path, info, err := d.resolve(dir)
		if err != nil {
			return nil, fmt.Errorf("finding the project folder %s: %w", dir, err)
		}
		d.roots = append(d.roots, root{path, info})
	}
	d.project = d.roots[0].path
	return d, nil
}

func within(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// editable reports whether a resolved path is in a served folder.
func (d *disk) editable(path string) bool {
	return slices.ContainsFunc(d.roots, func(r root) bool { return within(r.path, path) })
}

func (d *disk) expandHome(path string) string {
	if d.home != "" && within("~", path) {
		return d.home + path[1:]
	}
	return path
}

// resolve follows every link in path, which may be relative to the project.
// The info is nil if the file is not there yet. Unlike filepath.EvalSymlinks it
// sees where each link lives: one in a served folder may be an agent's, so the
// result must stay in that folder.
func (d *disk) resolve(path string) (string, fs.FileInfo, error) {
	if path = d.expandHome(path); !filepath.IsAbs(path) {
		path = d.project + "/" + path // not Join: ".." after a link is not lexical
	}
	if len(path) > maxPath {
		return "", nil, syscall.ENAMETOOLONG
	}
	var fences []string
	resolved, info, err := d.walk(path, func(link string) {
		for _, r := range d.roots {
			if within(r.path, link) {
				fences = append(fences, r.path)
			}
		}
	})
	// This comes before err, which would tell an agent what exists out there.
	if slices.ContainsFunc(fences, func(dir string) bool { return !within(dir, resolved) }) {
		return "", nil, errLinkLeaves
	}
	return resolved, info, err
}

// walk returns how far it came, even with an error.
func (d *disk) walk(path string, onLink func(string)) (at string, info fs.FileInfo, err error) {
	at = "/"
	for todo, links := strings.Split(path, "/"), 0; len(todo) > 0; {
		next := filepath.Join(at, todo[0])
		todo = todo[1:]
		info, err = os.Lstat(next)
		switch {
		case errors.Is(err, fs.ErrNotExist) && !slices.Contains(todo, ".."):
			return filepath.Join(next, filepath.Join(todo...)), nil, nil
		case err != nil:
			return next, nil, err
		case info.Mode()&fs.ModeSymlink == 0:
			at = d.spelling(next, info)
			continue
		}
		onLink(next)
		if links++; links > maxLinks {
			return next, nil, syscall.ELOOP
		}
		target, err := os.Readlink(next)
		if err != nil {
			return next, nil, err
		}
		if filepath.IsAbs(target) {
			at = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	return at, info, nil
}

// spelling gives a served folder one name, however it was reached: by another
// letter case on macOS, or through a bind mount.
func (d *disk) spelling(path string, info fs.FileInfo) string {
	for _, r := range d.roots {
		if os.SameFile(r.info, info) {
			return r.path
		}
	}
	return path
}

// openRegular opens a resolved path. It neither waits for a FIFO's writer nor
// follows a link that has taken the file's place.
func openRegular(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", path), err, f.Close())
	}
	return f, nil
}

func readStart(path string, n int64) ([]byte, error) {
	f, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, n))
	return data, errors.Join(err, f.Close())
}

func readRegular(path string) ([]byte, error) {
	data, err := readStart(path, maxFileSize+1)
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", path, maxFileSize)
	}
	return data, err
}
