// Package hostpath owns one rule: nothing inside a project widens a path of the operator's.
//
// An agent can make any name in a project a link. So a path is classed before its links are
// followed: it is the operator's if the way to it enters no project, and otherwise it is that
// project's. Only the first kind may be mounted or opened by name.
//
// The package knows nothing of what the paths are for.
package hostpath

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is Linux's own limit on the links in one path.
const maxLinks = 40

// A Path is an Operator or an InProject. Its String is absolute and clean.
type Path interface {
	fmt.Stringer
	classed()
}

// An Operator path is free of links, and no agent had a say in where it leads. It need not exist.
type Operator struct{ path string }

func (p Operator) String() string { return p.path }
func (Operator) classed()         {}

// An InProject path is a project's folder, or lies below it. Its links have not been followed.
type InProject struct{ project, rel string }

func (p InProject) String() string { return filepath.Join(p.project, p.rel) }
func (InProject) classed()         {}

// Project is the folder of the project that the path enters.
func (p InProject) Project() string { return p.project }

// Rel is the path from the project's folder. It is local.
func (p InProject) Rel() string { return p.rel }

// Projects are the folders that an agent can edit. The zero value has none.
type Projects struct{ folders []folder }

type folder struct {
	path string
	info fs.FileInfo // nil if it does not exist
}

// NewProjects takes absolute paths that are free of links.
func NewProjects(dirs ...string) Projects {
	var ps Projects
	for _, dir := range dirs {
		info, _ := os.Stat(dir) // one that is missing is known by its name alone
		ps.folders = append(ps.folders, folder{dir, info})
	}
	return ps
}

// find returns the project at a path that is free of links. It knows one by any name: in another
// letter case on macOS, or through a bind mount.
func (ps Projects) find(path string, info fs.FileInfo) (string, bool) {
	for _, f := range ps.folders {
		if f.path == path || os.SameFile(f.info, info) {
			return f.path, true
		}
	}
	return "", false
}

// Classify follows the links in an absolute path until it ends or enters a project.
func (ps Projects) Classify(path string) (Path, error) {
	if !filepath.IsAbs(path) {
		return nil, fmt.Errorf("%q is not an absolute path", path)
	}
	at, todo := "/", strings.Split(path, "/")
	for links := 0; len(todo) > 0; {
		next, rest := filepath.Join(at, todo[0]), filepath.Join(".", filepath.Join(todo[1:]...))
		info, err := os.Lstat(next)
		if project, ok := ps.find(next, info); ok {
			if filepath.IsLocal(rest) {
				return InProject{project, rest}, nil
			}
			// It climbs out again, and does so without a look at the project's names.
			at, todo = project, strings.Split(rest, "/")
			continue
		}
		todo = todo[1:]
		switch {
		case errors.Is(err, fs.ErrNotExist) && filepath.IsLocal(rest):
			at = next
		case err != nil:
			return nil, err
		case info.Mode()&fs.ModeSymlink == 0:
			at = next
		case links == maxLinks:
			return nil, &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		default:
			target, err := os.Readlink(next)
			if err != nil {
				return nil, err
			}
			if links++; filepath.IsAbs(target) {
				at = "/"
			}
			todo = append(strings.Split(target, "/"), todo...)
		}
	}
	return Operator{at}, nil
}

// Within reports whether path is dir or lies below it. Both are clean.
func Within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}
