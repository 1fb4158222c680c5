// Package hostpath owns one rule: nothing inside a project widens a path of the operator's.
//
// An agent can make any name in a project a link. So a path is classed before its links are
// followed: it is the operator's if the way to it enters no project, and otherwise it is that
// project's. Only the first kind may be mounted or opened by name.
//
// Another process may serve a project that this one doesn't. So a link below any dbt_project.yml is
// a project's too.
//
// The package knows nothing of what the paths are for.
package hostpath

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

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
		info, _ := os.Lstat(dir) // one that is missing is known by its name alone
		ps.folders = append(ps.folders, folder{dir, info})
	}
	return ps
}

// Hold reports whether a clean path is one of the projects, or lies below one.
func (ps Projects) Hold(path string) bool { return len(ps.around(path)) > 0 }

// around returns the projects that hold a clean path, the outermost first.
func (ps Projects) around(path string) (dirs []string) {
	for _, f := range ps.folders {
		if Within(f.path, path) {
			dirs = append(dirs, f.path)
		}
	}
	slices.Sort(dirs)
	return dirs
}

// ownerOf returns the nearest project, served or else not, whose agent could have made a link.
func (ps Projects) ownerOf(link string) (string, bool) {
	if around := ps.around(filepath.Dir(link)); len(around) > 0 {
		return around[len(around)-1], true
	}
	for dir := filepath.Dir(link); dir != "/"; dir = filepath.Dir(dir) {
		if IsProject(dir) {
			return dir, true
		}
	}
	return "", false
}

// spelling gives a project one name, however it was reached: in another letter case on macOS, or
// through a bind mount.
func (ps Projects) spelling(path string, info fs.FileInfo) string {
	for _, f := range ps.folders {
		if os.SameFile(f.info, info) {
			return f.path
		}
	}
	return path
}

// IsProject reports whether dir holds a dbt_project.yml.
func IsProject(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "dbt_project.yml"))
	return err == nil
}

// Within reports whether path is dir or lies below it. Both are clean.
func Within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}
