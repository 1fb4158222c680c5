package snapshot

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/internal/sensitive"
)

// keptVersions is how many past versions a source remembers.
const keptVersions = 4

// A Version is a past state of a host folder that holds the project.
type Version struct {
	ID   string // the same ID means the same content
	Dir  string // the host folder that Tree stands for, free of links
	Tree Tree
}

// pastCapture holds the files that a version itself supplies.
type pastCapture struct {
	id, dir  string
	snap     *Snapshot
	outside  map[string]bool   // links to what the version does not hold
	local    map[string]string // the local packages that were looked for
	packages []string          // those that it holds
}

// CaptureVersion returns the project as it was in v, under the same filter and
// limits as Capture. What v can't supply comes from current: packages that are not local
// ones of its own, the files that declare them, data files, and whatever v links to outside
// itself. The caller releases the result.
func (s *Source) CaptureVersion(ctx context.Context, v Version, current *Snapshot) (*Snapshot, error) {
	past, err := s.captureOwn(ctx, v, current)
	if err != nil {
		return nil, err
	}
	own := past.snap
	defer own.Release()

	m := merge{capture: s.newCapture(ctx, nil, nil), folders: map[string]bool{}}
	defer m.discard()
	m.warnings = slices.Clone(own.Warnings)
	for at, f := range own.files {
		// dbt refuses a project whose declared packages aren't the installed ones.
		if !slices.Contains(packageFiles, at) {
			if err := m.add(at, f); err != nil {
				return nil, err
			}
		}
	}
	if err := m.markChangedData(v, own, current); err != nil {
		return nil, err
	}
	resources := own.Project.resources()
	for at, f := range current.files {
		inPackage, isPackage := strings.CutPrefix(at, current.Project.PackagesPath+"/")
		switch link := past.linkAbove(at); {
		case isPackage:
			if name, _, _ := strings.Cut(inPackage, "/"); link == "" && slices.Contains(past.packages, name) {
				continue
			}
			at = path.Join(own.Project.PackagesPath, inPackage)
		case link != "":
			m.warnings = slices.DeleteFunc(m.warnings, func(w string) bool { return w == leftOut(link, errOutside) })
		case slices.Contains(packageFiles, at), f.data && !parsed(resources, at):
		default:
			continue
		}
		if err := m.add(at, f); err != nil {
			return nil, err
		}
	}
	return m.finish(own.Project, current.withData), nil
}

// linkAbove returns the link out of the version through which at is reached, or "".
func (p pastCapture) linkAbove(at string) string {
	for ; len(p.outside) > 0 && at != "."; at = path.Dir(at) {
		if p.outside[at] {
			return at
		}
	}
	return ""
}

// merge joins files from several snapshots. The first to claim a name keeps it,
// whether as a file or as a folder.
type merge struct {
	*capture
	folders map[string]bool
}

func (m merge) add(at string, f file) error {
	if _, taken := m.files[at]; taken || m.folders[at] || !filepath.IsLocal(at) {
		return nil
	}
	for dir := path.Dir(at); !m.folders[dir]; dir = path.Dir(dir) {
		if _, isFile := m.files[dir]; isFile {
			return nil
		}
		m.folders[dir] = true
	}
	m.source.store.retain(f.blob)
	m.files[at] = f
	m.bytes += f.blob.size
	return m.source.checkLimits(len(m.files), m.bytes, at)
}

// parsed reports whether dbt would take the file at for a resource.
func parsed(resources map[string]kinds, at string) bool {
	for dir, k := range resources {
		if (dir == "." || hostpath.Within(sensitive.Fold(dir), sensitive.Fold(at))) && k&kindsOf(sensitive.Fold(path.Base(at))) != 0 {
			return true
		}
	}
	return false
}

// captureOwn reads v, unless it is remembered. The caller releases the snapshot.
func (s *Source) captureOwn(ctx context.Context, v Version, current *Snapshot) (pastCapture, error) {
	withData := current.withData
	if past, err := s.recall(ctx, v, current); past.snap != nil || err != nil {
		return past, err
	}
	// No lock is held here: reading history must not hold up other captures.
	c := s.newCapture(ctx, treeVolume{dir: v.Dir, top: &treeFolder{tree: v.Tree}}, nil)
	defer c.discard()
	sc := &scope{dir: s.root}
	p, err := c.addProject(sc, rootFiles...)
	if err != nil {
		return pastCapture{}, err
	}
	packages, err := c.addPastPackages(p, current.local)
	if err != nil {
		return pastCapture{}, err
	}
	if err := c.addOwnFiles(sc, p, withData); err != nil {
		return pastCapture{}, err
	}

	if err := s.lock(ctx); err != nil {
		return pastCapture{}, err
	}
	defer s.unlock()
	if len(s.past) == keptVersions {
		s.past[0].snap.Release()
		s.past = slices.Delete(s.past, 0, 1)
	}
	past := pastCapture{id: v.ID, dir: v.Dir, snap: c.finish(p, withData), outside: map[string]bool{}, local: current.local, packages: packages}
	for _, at := range c.outside {
		past.outside[at] = true
	}
	s.past = append(s.past, past)
	past.snap.Retain()
	return past, nil
}

func (s *Source) recall(ctx context.Context, v Version, current *Snapshot) (pastCapture, error) {
	if err := s.lock(ctx); err != nil {
		return pastCapture{}, err
	}
	defer s.unlock()
	for _, p := range s.past {
		if p.id == v.ID && p.dir == v.Dir && p.snap.withData == current.withData && maps.Equal(p.local, current.local) {
			p.snap.Retain()
			return p, nil
		}
	}
	return pastCapture{}, nil
}
