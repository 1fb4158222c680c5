package snapshot

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// keptVersions is how many past versions a source remembers.
const keptVersions = 4

// A Version is a past state of a host folder that holds the project.
type Version struct {
	ID   string // the same ID means the same content
	Dir  string // the host folder that Tree stands for, free of links
	Tree Tree
}

type pastCapture struct {
	id, dir string
	snap    *Snapshot
}

// CaptureVersion returns the project as it was in v, under the same filter and
// limits as Capture. The installed packages, the files that declare them, and
// data files that v lacks come from current. The caller releases the result.
func (s *Source) CaptureVersion(ctx context.Context, v Version, current *Snapshot) (*Snapshot, error) {
	own, err := s.captureOwn(ctx, v, current.withData)
	if err != nil {
		return nil, err
	}
	defer own.Release()

	c := s.newCapture(ctx, nil, nil)
	defer c.discard()
	c.warnings = slices.Clone(own.Warnings)
	folders := map[string]bool{}
	add := func(at string, f file) error {
		if _, taken := c.files[at]; taken || folders[at] || !filepath.IsLocal(at) {
			return nil
		}
		for dir := path.Dir(at); !folders[dir]; dir = path.Dir(dir) {
			if _, isFile := c.files[dir]; isFile {
				return nil
			}
			folders[dir] = true
		}
		s.store.retain(f.blob)
		c.files[at] = f
		c.bytes += f.blob.size
		return s.checkLimits(len(c.files), c.bytes, at)
	}
	for at, f := range own.files {
		// dbt refuses a project whose declared packages aren't the installed ones.
		if !slices.Contains(packageFiles, at) {
			if err := add(at, f); err != nil {
				return nil, err
			}
		}
	}
	resources := own.Project.resources()
	for at, f := range current.files {
		if inPackage, ok := strings.CutPrefix(at, current.Project.PackagesPath+"/"); ok {
			at = path.Join(own.Project.PackagesPath, inPackage)
		} else if !slices.Contains(packageFiles, at) && (!f.data || parsed(resources, at)) {
			continue
		}
		if err := add(at, f); err != nil {
			return nil, err
		}
	}
	return c.finish(own.Project, current.withData), nil
}

// parsed reports whether dbt would take the file at for a resource.
func parsed(resources map[string]kinds, at string) bool {
	for dir, k := range resources {
		if (dir == "." || within(at, dir)) && k&kindsOf(fold(path.Base(at))) != 0 {
			return true
		}
	}
	return false
}

// captureOwn returns the files that v itself supplies.
func (s *Source) captureOwn(ctx context.Context, v Version, withData bool) (*Snapshot, error) {
	if snap, err := s.recall(ctx, v, withData); snap != nil || err != nil {
		return snap, err
	}
	// No lock is held here: reading history must not hold up other captures.
	c := s.newCapture(ctx, treeVolume{dir: v.Dir, top: &treeFolder{tree: v.Tree}}, nil)
	defer c.discard()
	sc := &scope{dir: s.root}
	p, err := c.addProject(sc, rootFiles...)
	if err != nil {
		return nil, err
	}
	if err := c.addOwnFiles(sc, p, withData); err != nil {
		return nil, err
	}

	if err := s.lock(ctx); err != nil {
		return nil, err
	}
	defer s.unlock()
	if len(s.past) == keptVersions {
		s.past[0].snap.Release()
		s.past = slices.Delete(s.past, 0, 1)
	}
	snap := c.finish(p, withData)
	s.past = append(s.past, pastCapture{id: v.ID, dir: v.Dir, snap: snap})
	snap.Retain()
	return snap, nil
}

func (s *Source) recall(ctx context.Context, v Version, withData bool) (*Snapshot, error) {
	if err := s.lock(ctx); err != nil {
		return nil, err
	}
	defer s.unlock()
	for _, p := range s.past {
		if p.id == v.ID && p.dir == v.Dir && p.snap.withData == withData {
			p.snap.Retain()
			return p.snap, nil
		}
	}
	return nil, nil
}
