package hostpath

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Linux's own limits on a path.
const (
	maxLinks  = 40
	maxLength = 4096
)

// ErrLeaves means that a link which an agent may have made leads out of its project.
var ErrLeaves = errors.New("a link inside the project leads out of it")

// Classify follows the links in an absolute path, but for those in a project.
func (ps Projects) Classify(path string) (Path, error) {
	w := walk{Projects: ps, stopAtProjects: true}
	if err := w.run(path); err != nil {
		return nil, err
	}
	if around := w.around(w.at); len(around) > 0 {
		rel, err := filepath.Rel(around[0], w.at)
		return InProject{around[0], rel}, err
	}
	return Operator{w.at}, nil
}

// Resolve follows every link in an absolute path. If one lies in a project, so must the result, or
// the error is ErrLeaves. The info is nil if nothing is there yet.
//
// A link may take the place of any name a moment later, so open the result with this package.
func (ps Projects) Resolve(path string) (string, fs.FileInfo, error) {
	w := walk{Projects: ps}
	err := w.run(path)
	// This comes before err, which would tell an agent what exists out there.
	if slices.ContainsFunc(w.fences, func(project string) bool { return !Within(project, w.at) }) {
		err = ErrLeaves
	}
	if err != nil {
		return "", nil, err
	}
	return w.at, w.info, nil
}

// Follow returns where a path leads, whoever made its links, as far as it can be followed. An agent
// may have chosen the result, so it can be compared or withheld, but it grants nothing.
func Follow(path string) string {
	var w walk
	if abs, err := filepath.Abs(path); err != nil || w.run(abs) != nil {
		return abs
	}
	return w.at
}

// A walk goes along a path one name at a time. Unlike filepath.EvalSymlinks, it sees where each
// link lies.
type walk struct {
	Projects
	stopAtProjects bool // take the names in a project as they are written

	at     string      // how far it came, even after an error
	info   fs.FileInfo // nil if nothing is there
	fences []string    // the projects whose links it followed
}

func (w *walk) run(path string) (err error) {
	switch {
	case !filepath.IsAbs(path):
		return fmt.Errorf("%q is not an absolute path", path)
	case len(path) > maxLength:
		return syscall.ENAMETOOLONG
	}
	w.at = "/"
	for todo, links := strings.Split(path, "/"), 0; len(todo) > 0; {
		w.at, todo = filepath.Join(w.at, todo[0]), todo[1:]
		if w.stopAtProjects && w.Hold(w.at) {
			continue
		}
		switch w.info, err = os.Lstat(w.at); {
		case errors.Is(err, fs.ErrNotExist) && !slices.Contains(todo, ".."):
			continue
		case err != nil:
			return err
		case w.info.Mode()&fs.ModeSymlink == 0:
			w.at = w.spelling(w.at, w.info)
			continue
		}
		if project, ok := w.ownerOf(w.at); ok && w.stopAtProjects {
			w.folders = append(slices.Clip(w.folders), folder{path: project})
			continue
		} else if ok {
			w.fences = append(w.fences, project)
		}
		if links++; links > maxLinks {
			return &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		target, err := os.Readlink(w.at)
		if err != nil {
			return err
		}
		if w.at = filepath.Dir(w.at); filepath.IsAbs(target) {
			w.at = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	return nil
}
