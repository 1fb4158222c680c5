package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/internal/sensitive"
)

const (
	// maxDepth bounds the folders held open at once.
	maxDepth = 64
	// visitsPerFile bounds the names looked at for each file that the limit allows.
	visitsPerFile = 10
)

// A search gathers files of some kinds below one folder.
type search struct {
	*scope
	kinds  kinds
	linked bool // it came through a linked folder, and so enters no other
}

func isLink(mode fs.FileMode) bool { return mode&fs.ModeSymlink != 0 }

// addResources gathers what dbt reads in a project's resource paths.
func (c *capture) addResources(sc *scope, p Project) error {
	for _, out := range []string{p.TargetPath, p.LogPath, p.PackagesPath} {
		sc.generated = append(sc.generated, sensitive.Fold(path.Join(sc.dir, out)))
	}
	for rel, k := range p.resources() {
		if !filepath.IsLocal(rel) {
			c.warnings = append(c.warnings, sc.prefix+projectFile+
				" names a resource path that is absolute or outside its project, so it is left out; link to it from inside, or make it a local package")
			if k&builtKinds != 0 {
				c.omitted = append(c.omitted, "a resource path of "+sc.prefix+projectFile)
			}
			continue
		}
		if err := c.addPath(search{scope: sc, kinds: k}, rel); err != nil {
			return err
		}
	}
	return nil
}

// addData gathers the files that the warehouse reads. It comes last, so that a
// file which dbt parses too is not taken for data.
func (c *capture) addData(sc *scope, withData bool) error {
	for _, rel := range c.source.dataDirs {
		named := *sc
		named.named = path.Join(sc.dir, rel)
		if err := c.addPath(search{scope: &named, kinds: dataKinds}, rel); err != nil {
			return err
		}
	}
	if !withData {
		return nil
	}
	return c.addPath(search{scope: sc, kinds: kindData}, ".")
}

// addPath searches the folder at the local path rel, which may hold links.
func (c *capture) addPath(s search, rel string) error {
	at := path.Join(s.prefix, rel)
	dir, err := c.locate(s.scope, rel)
	if err != nil {
		return c.skipPath(s, at, err)
	}
	return c.addFolder(s, dir, at)
}

func (c *capture) addFolder(s search, dir, at string) error {
	f, err := c.reach(s.scope, dir)
	if err != nil {
		return c.skipPath(s, at, err)
	}
	defer f.close()
	s.kinds = c.narrow(s.kinds, dir)
	return c.walk(s, f, dir, at)
}

// narrow keeps a link from lending a data folder's freedom to another place.
func (c *capture) narrow(k kinds, target string) kinds {
	inside := func(rel string) bool { return hostpath.Within(path.Join(c.source.root, rel), target) }
	if slices.ContainsFunc(c.source.dataDirs, inside) {
		return k
	}
	return k &^ kindAny
}

// walk searches f, which is dir on the host and at in the snapshot.
func (c *capture) walk(s search, f folder, dir, at string) error {
	entries, err := f.list()
	if err != nil {
		return c.skip(at, err)
	}
	if err := c.visit(at, len(entries)); err != nil {
		return err
	}
	prefix := at + "/"
	if at == "." {
		prefix = ""
	}
	for _, e := range entries {
		k := s.kinds & kindsOf(sensitive.Fold(e.Name))
		switch {
		case e.Type.IsDir():
			err = c.descend(s, f, dir, e.Name, prefix+e.Name)
		case e.Name[0] == '.':
		case isLink(e.Type):
			err = c.addLink(s, dir, e.Name, prefix+e.Name)
		case k != 0:
			err = c.addFile(f, wanted{scope: s.scope, dir: dir, name: e.Name, at: prefix + e.Name, kinds: k})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// visit accounts for one folder, so that no tree keeps a capture busy for long.
func (c *capture) visit(at string, entries int) error {
	c.visits += entries
	if most := visitsPerFile * max(c.source.rules.MaxFiles, defaultMaxFiles); c.visits > most {
		return fmt.Errorf("%w: its folders hold more than %d names; move some out, or raise `limits.snapshot_files`", ErrLimit, most)
	}
	if strings.Count(at, "/") >= maxDepth {
		return fmt.Errorf("%w: %.80q has folders more than %d deep", ErrLimit, at, maxDepth)
	}
	return c.ctx.Err()
}

func (c *capture) descend(s search, parent folder, dir, name, at string) error {
	child, err := c.enter(s.scope, parent, dir, name)
	if (errors.Is(err, errWithheld) || errors.Is(err, errOutput)) && c.hidesResource(s, parent, name, at) {
		c.omitted = append(c.omitted, at)
	} else if errors.Is(err, errOutput) || errors.Is(err, errWithheld) && (s.kinds&dataKinds != 0 || name == "__pycache__") {
		return nil // every project has such folders, and nobody misses them
	}
	if err != nil {
		return c.skip(at, err)
	}
	defer child.close()
	return c.walk(s, child, path.Join(dir, name), at)
}

// addLink treats a link as dbt does: a linked file is read, and a linked folder
// is not searched for resources. It is for data, as the warehouse would open it.
func (c *capture) addLink(s search, dir, name, at string) error {
	k := s.kinds & kindsOf(sensitive.Fold(name))
	if c.withheld(s.scope, dir, name, k) {
		if k&builtKinds != 0 {
			return c.skipFile(s.scope, at, k, errWithheld)
		}
		return nil
	}
	target, err := c.follow(path.Join(dir, name))
	if err != nil {
		if k == 0 && path.Ext(name) != "" {
			return nil // by its name, neither a folder nor a file that we want
		}
		return c.skipFile(s.scope, at, k, err)
	}
	if f, err := c.reach(s.scope, target); err == nil {
		f.close()
		if s.kinds&dataKinds == 0 || s.linked || hostpath.Within(target, dir) {
			return nil
		}
		s.linked = true
		return c.addFolder(s, target, at)
	}
	if k == 0 {
		return nil
	}
	return c.addTarget(s.scope, target, at, k)
}

// addTarget adds the host file target under the name at. The target has to pass
// the filter under its own name, so an innocent link gains nothing.
func (c *capture) addTarget(sc *scope, target, at string, k kinds) error {
	dir, name := path.Dir(target), path.Base(target)
	f, err := c.reach(sc, dir)
	if err != nil {
		return c.skipFile(sc, at, k, err)
	}
	defer f.close()
	as := c.narrow(k, target) & kindsOf(sensitive.Fold(name))
	if as == 0 && name != ".dbtignore" {
		return c.skipFile(sc, at, k, errLinkType)
	}
	return c.addFile(f, wanted{scope: sc, dir: dir, name: name, at: at, kinds: cmp.Or(as, kindYAML)})
}

// addFile counts a file against the limits, and queues it unless it is known.
func (c *capture) addFile(f folder, w wanted) error {
	if _, ok := c.files[w.at]; ok {
		return nil
	}
	if c.withheld(w.scope, w.dir, w.name, w.kinds) {
		return c.skipFile(w.scope, w.at, w.kinds, errWithheld)
	}
	if !utf8.ValidString(w.at) {
		return c.skipFile(w.scope, w.at, w.kinds, errName)
	}
	onlyListed := c.source.rules.ListData && w.kinds&^dataKinds == 0
	if !onlyListed {
		f.watch(w.name) // before the stamp is taken, so that no edit falls between the two
	}
	mode, st, err := f.stat(w.name)
	if err != nil {
		return c.skipFile(w.scope, w.at, w.kinds, err)
	}
	if !mode.IsRegular() {
		return c.skipFile(w.scope, w.at, w.kinds, errSpecial)
	}
	if onlyListed {
		c.listed[w.at] = path.Join(w.dir, w.name)
	} else if known, ok := c.stamps[w.at]; ok && known.stamp == st && c.source.store.retain(known.blob) {
		c.keep(w, known.blob)
	} else {
		w.size = st.size
		c.bytes += w.size
		c.files[w.at] = file{}
		c.queue = append(c.queue, w)
	}
	return c.source.checkLimits(len(c.files)+len(c.listed), c.bytes, w.at)
}
