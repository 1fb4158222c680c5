package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/internal/sensitive"
)

// addPackages gathers each installed package by its own dbt_project.yml. dbt
// installs all packages side by side, so a package's own packages are never
// entered, and one that contains the project can't loop.
func (c *capture) addPackages(p Project) error {
	declared := c.declared("", "package-lock.yml")
	if len(declared) == 0 {
		declared = c.declared("", "packages.yml", "dependencies.yml")
	}
	if !filepath.IsLocal(p.PackagesPath) || p.PackagesPath == "." {
		if len(declared) == 0 {
			return nil
		}
		return &ProjectError{File: projectFile, Err: errors.New("`packages-install-path` must be a relative path to a folder inside the project")}
	}

	dir, entries, err := c.listPackages(p.PackagesPath)
	if err != nil && !absent(err) {
		return packageError(p.PackagesPath, err)
	}
	installed := 0
	c.local = map[string]string{}
	for _, e := range entries {
		if strings.HasPrefix(e.Name, "__") || !e.Type.IsDir() && !isLink(e.Type) {
			continue
		}
		// A link to nothing is a package that has to be installed again.
		target, err := c.volume.resolve(path.Join(dir, e.Name))
		if err != nil {
			continue
		}
		sc, pkg, err := c.openPackage(target, path.Join(p.PackagesPath, e.Name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = c.addResources(sc, pkg)
		}
		if err != nil {
			return err
		}
		installed++
		if isLink(e.Type) {
			c.local[e.Name] = target
		}
	}
	if installed < len(declared) {
		return fmt.Errorf("%w: %q holds %d of %d; run `dbtbox deps`", ErrPackagesMissing, p.PackagesPath, installed, len(declared))
	}
	return nil
}

// addPastPackages gathers the local packages that a version has, and returns their names.
func (c *capture) addPastPackages(p Project, local map[string]string) (names []string, err error) {
	for name, dir := range local {
		sc, pkg, err := c.openPackage(dir, path.Join(p.PackagesPath, name))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrNotAllowed) {
			continue
		}
		if err == nil {
			err = c.addResources(sc, pkg)
		}
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

func (c *capture) listPackages(rel string) (string, []Entry, error) {
	sc := &scope{dir: c.source.root, named: path.Join(c.source.root, rel)}
	dir, err := c.locate(sc, rel)
	if err != nil {
		return "", nil, err
	}
	f, err := c.reach(sc, dir)
	if err != nil {
		return "", nil, err
	}
	defer f.close()
	entries, err := f.list()
	return dir, entries, err
}

// openPackage reads the root files of the package in the host folder dir. If
// there is no package, the error matches fs.ErrNotExist.
func (c *capture) openPackage(dir, at string) (*scope, Project, error) {
	sc := &scope{dir: dir, prefix: at + "/", named: dir}
	f, err := c.reach(sc, dir)
	if err != nil {
		return nil, Project{}, packageError(at, err)
	}
	f.close()
	p, err := c.addProject(sc, rootFiles...)
	return sc, p, err
}

func packageError(at string, err error) error {
	switch {
	case errors.Is(err, errOutside):
		return fmt.Errorf("%q is %w: it leads outside the project; ask the operator to add that folder to `allow_dirs`", at, ErrNotAllowed)
	case errors.Is(err, errWithheld):
		return fmt.Errorf("%q is %w: %w; move it to another folder", at, ErrNotAllowed, err)
	case absent(err):
		err = fs.ErrNotExist
	}
	return fmt.Errorf("read %q: %w", at, cause(err))
}

// declared returns the `packages` of the first named file that has any. A file
// that isn't valid has none: dbt reports it in its own words.
func (c *capture) declared(prefix string, names ...string) []*yaml.Node {
	for _, name := range names {
		b := c.files[prefix+name].blob
		if b == nil {
			continue
		}
		doc, err := b.yaml()
		if err != nil {
			continue
		}
		if list := lookup(doc, "packages"); list != nil && list.Kind == yaml.SequenceNode && len(list.Content) > 0 {
			return list.Content
		}
	}
	return nil
}

// Deps is what `dbt deps` reads: the root files of a project and of its local
// packages, placed as on the host so that `local: ../shared` resolves.
type Deps struct {
	*Snapshot
	// Local has the paths of the local packages, cleaned and relative to the project.
	Local []string
	// ProjectDir is the project's place in the snapshot: "." unless a local
	// package lies outside the project.
	ProjectDir string
}

// CaptureDeps captures the project for `dbt deps`, whatever is installed. The
// caller releases the result.
func (s *Source) CaptureDeps(ctx context.Context) (Deps, error) {
	c := s.newCapture(ctx, s.disk, nil)
	defer c.discard()
	p, err := c.addProject(&scope{dir: s.root}, rootFiles...)
	if err != nil {
		return Deps{}, err
	}

	// Packages there could never be read, and could be taken for another program's files.
	if slices.ContainsFunc(strings.Split(sensitive.Fold(p.PackagesPath), "/"), func(name string) bool { return sensitive.Name(name) || sensitive.LikeProfiles(name) }) {
		return Deps{}, packageError(p.PackagesPath, errWithheld)
	}

	// dbt resolves every local path against the root project, a package's too.
	top, local := s.root, []string{}
	for todo := c.declared("", "packages.yml", "dependencies.yml"); len(todo) > 0; todo = todo[1:] {
		node := lookup(todo[0], "local")
		if node == nil {
			continue
		}
		rel, err := render(node, s.rules.Env)
		if err != nil {
			return Deps{}, fmt.Errorf("the path of a local package: %w", err)
		}
		if path.IsAbs(rel) {
			return Deps{}, fmt.Errorf("an absolute path to a local package is %w: make it relative to the project", ErrNotAllowed)
		}
		if rel = path.Clean(rel); rel == "." || slices.Contains(local, rel) {
			continue
		}
		local = append(local, rel)
		dir, err := c.follow(path.Join(s.root, rel))
		if err != nil {
			return Deps{}, fmt.Errorf("the local package %q is %w: %w", rel, ErrNotAllowed, err)
		}
		if _, _, err := c.openPackage(dir, rel); err != nil {
			return Deps{}, err
		}
		todo = append(todo[:len(todo):len(todo)], c.declared(rel+"/", "packages.yml", "dependencies.yml")...)
		// The top has to be as high as the path climbs, even if it comes back down.
		for up := s.root; strings.HasPrefix(rel+"/", "../"); rel = strings.TrimPrefix(rel[2:], "/") {
			if up = path.Dir(up); hostpath.Within(up, top) {
				top = up
			}
		}
	}

	projectDir := path.Join(".", s.root[len(top):])
	placed := make(map[string]file, len(c.files))
	for at, f := range c.files {
		at = path.Join(".", path.Join(s.root, at)[len(top):])
		s.store.release(placed[at].blob) // two paths may name one package
		placed[at] = f
	}
	c.files = placed
	return Deps{Snapshot: c.finish(p, false), Local: local, ProjectDir: projectDir}, nil
}
