package grant

import (
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/sandbox"
)

// An Output is one of the operator's output_dirs. It is never mounted, since it may lie in the
// project: the warehouse fills a folder of the box's with its files.
type Output struct {
	Host string
	// Folder is among the box's outputs if the job may write, and is read-only otherwise.
	Folder string
}

// layOut shows the operator's folders where plain dbt would find them: at their own paths, and by
// any relative path from the project.
func (g *Grant) layOut(r Request, write bool) {
	outputs := outermost(r.OutputDirs)
	var beside []string // the folders that are not in the project
	for _, data := range r.DataDirs {
		if dir := data.String(); !holds(outputs, dir) {
			g.Box.Mounts = append(g.Box.Mounts, sandbox.Mount{Source: dir, Target: dir})
			beside = append(beside, dir)
		}
	}
	for _, dir := range outputs {
		if !hostpath.Within(r.Project, dir) {
			beside = append(beside, dir)
		}
	}

	// The box has the host's tree from the folder that holds them all.
	top := r.Project
	for slices.ContainsFunc(beside, func(dir string) bool { return !hostpath.Within(top, dir) }) && top != filepath.Dir(top) {
		top = filepath.Dir(top)
	}
	inBox := func(dir string) string { return path.Join(path.Dir(ProjectFolder), dir[len(top):]) }
	g.Project, g.Box.Links = ProjectFolder, map[string]string{}
	if top != r.Project {
		g.Project = inBox(r.Project)
	}
	for _, dir := range outermost(beside) {
		g.Box.Links[inBox(dir)] = dir
	}

	for i, dir := range outputs {
		folder := path.Join("files", strconv.Itoa(i))
		g.Outputs = append(g.Outputs, Output{Host: dir, Folder: folder})
		g.Box.Views = append(g.Box.Views, box.View{Folder: folder, Path: dir})
		if hostpath.Within(r.Project, dir) {
			g.Box.Views = append(g.Box.Views, box.View{Folder: folder, Path: path.Join(box.ReadOnlyDir, g.Project, dir[len(r.Project):])})
		}
		if write {
			g.Box.Outputs = append(g.Box.Outputs, folder)
		}
	}
}

// outermost leaves out each folder that lies in another.
func outermost(dirs []string) (kept []string) {
	for _, dir := range slices.Sorted(slices.Values(dirs)) {
		if !holds(kept, dir) {
			kept = append(kept, dir)
		}
	}
	return kept
}

func holds(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return hostpath.Within(dir, path) })
}
