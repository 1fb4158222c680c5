package snapshot

import (
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/internal/sensitive"
)

// A scope is one dbt project being read: the root project or a package.
type scope struct {
	dir    string // host path, free of links
	prefix string // its place in the snapshot: "" or, say, "dbt_packages/utils/"
	// named is a folder that is read even if it, or a folder above it, is hidden.
	named string
	// generated are the folded host paths that dbt writes to.
	generated []string
	ignore    gitignore.Matcher // its .dbtignore, once that is needed
}

// withheld reports whether the entry called name in the host folder dir is kept
// from every job. It is the one gate for names, be they listed or linked to.
// k has the kinds that a file is wanted as: YAML that is named like dbt's profiles
// passes here, and keep judges its content.
func (c *capture) withheld(sc *scope, dir, name string, k kinds) bool {
	folded := sensitive.Fold(name)
	if sensitive.Name(folded) || k&kindYAML == 0 && sensitive.LikeProfiles(folded) {
		return true
	}
	if name[0] == '.' && name != ".dbtignore" && !hostpath.Within(path.Join(dir, name), sc.named) {
		return true
	}
	is := func(p string) bool {
		return strings.HasSuffix(p, folded) && p == sensitive.Fold(path.Join(dir, name))
	}
	return slices.ContainsFunc(c.exclude, is) || slices.ContainsFunc(sc.generated, is)
}

// enter opens a folder within parent, whose host path is dir.
func (c *capture) enter(sc *scope, parent folder, dir, name string) (folder, error) {
	if c.withheld(sc, dir, name, 0) {
		return nil, errWithheld
	}
	if len(c.outputs) > 0 && slices.Contains(c.outputs, sensitive.Fold(path.Join(dir, name))) {
		return nil, errOutput
	}
	// These are dbt's output only at a project's top; models/logs holds models.
	if folded := sensitive.Fold(name); folded == "target" || folded == "logs" {
		if dir == c.source.root || holds(parent, projectFile) {
			return nil, errWithheld
		}
	}
	child, err := parent.enter(name)
	if err != nil {
		return nil, err
	}
	if holds(child, "pyvenv.cfg") {
		child.close()
		return nil, errWithheld
	}
	return child, nil
}

func holds(f folder, name string) bool {
	_, _, err := f.stat(name)
	return err == nil
}

// rootOf returns the operator's folder that holds the host path p, or "".
func (c *capture) rootOf(p string) string {
	if hostpath.Within(c.source.root, p) {
		return c.source.root
	}
	for _, root := range c.source.allowDirs {
		if hostpath.Within(root, p) {
			return root
		}
	}
	return ""
}

// reach opens the host folder dir one checked name at a time, starting from the
// operator's folder that holds it. It follows no link, so a folder that is
// swapped for one meanwhile leads nowhere.
func (c *capture) reach(sc *scope, dir string) (folder, error) {
	at := c.rootOf(dir)
	if at == "" {
		return nil, errOutside
	}
	f, err := c.volume.open(at)
	if err != nil {
		return nil, err
	}
	for name := range strings.FieldsFuncSeq(dir[len(at):], func(r rune) bool { return r == '/' }) {
		child, err := c.enter(sc, f, at, name)
		f.close()
		if err != nil {
			return nil, err
		}
		f, at = child, path.Join(at, name)
	}
	return f, nil
}

// follow resolves the links in the host path p. A link to nothing is reported
// like one that leads out, so that links can't be used to probe the host.
func (c *capture) follow(p string) (string, error) {
	target, err := c.volume.resolve(p)
	if err != nil || c.rootOf(target) == "" {
		return "", errOutside
	}
	return target, nil
}

// locate resolves rel, a local path in sc. Only a link makes it fail with
// errOutside; a path that is simply not there is absent.
func (c *capture) locate(sc *scope, rel string) (string, error) {
	dir := sc.dir
	for name := range strings.SplitSeq(rel, "/") {
		if name == "." {
			continue
		}
		f, err := c.reach(sc, dir)
		if err != nil {
			return "", err
		}
		mode, _, err := f.stat(name)
		f.close()
		if err != nil {
			return "", err
		}
		if dir = path.Join(dir, name); isLink(mode) {
			if dir, err = c.follow(dir); err != nil {
				return "", err
			}
		}
	}
	return dir, nil
}
