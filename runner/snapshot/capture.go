package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"syscall"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/internal/lend"
	"github.com/dbtbox/dbtbox/runner/internal/sensitive"
)

const maxWarnings = 20

// A capture is one pass over a project. It lists first and reads afterwards, so
// a project past the limits is refused before it is copied.
type capture struct {
	ctx     context.Context
	source  *Source
	volume  volume
	exclude []string             // folded host paths
	outputs []string             // likewise
	stamps  map[string]knownFile // by snapshot path

	files    map[string]file   // holds a reference to each blob; a queued file has none yet
	listed   map[string]string // host paths of data files, by snapshot path
	queue    []wanted
	bytes    int64
	visits   int
	warnings []string
	outside  []string          // paths of links that lead off the volume, or nowhere
	omitted  []string          // paths that dbt would read, and that are left out
	local    map[string]string // as a Snapshot's
}

// knownFile is what a file held when it had this stamp. It is no reference, so
// the blob may be gone.
type knownFile struct {
	stamp stamp
	blob  *blob
}

// wanted is a file that passed the filter.
type wanted struct {
	scope     *scope
	dir, name string // on the host
	at        string // in the snapshot
	kinds     kinds
	size      int64
}

func (s *Source) newCapture(ctx context.Context, v volume, stamps map[string]knownFile) *capture {
	c := &capture{ctx: ctx, source: s, volume: v, stamps: stamps, files: make(map[string]file, len(stamps)), listed: map[string]string{}}
	c.exclude = s.excluded()
	for _, dir := range s.rules.OutputDirs {
		c.outputs = append(c.outputs, sensitive.Fold(dir))
	}
	return c
}

// excluded returns the folded host paths that Rules.Exclude leads to now.
func (s *Source) excluded() (all []string) {
	for _, p := range s.rules.Exclude {
		inResolvedFolder := path.Join(hostpath.Follow(path.Dir(p)), path.Base(p))
		all = append(all, sensitive.Fold(inResolvedFolder), sensitive.Fold(hostpath.Follow(p)))
	}
	return all
}

// discard drops whatever the capture has not handed to a snapshot.
func (c *capture) discard() { c.source.store.releaseAll(c.files) }

// finish turns the files, all read, into a snapshot.
func (c *capture) finish(p Project, withData bool) *Snapshot {
	files := c.files
	c.files = nil
	s := newSnapshot(c.source.store, files, p, c.report(), withData)
	s.Omitted, s.listed, s.local = c.omitted, c.listed, c.local
	for _, at := range slices.Sorted(maps.Keys(c.listed)) {
		s.Data = append(s.Data, lend.File{Name: at, Path: c.listed[at]})
	}
	return s
}

func (c *capture) report() []string {
	slices.Sort(c.warnings)
	c.warnings = slices.Compact(c.warnings)
	if more := len(c.warnings) - maxWarnings; more > 0 {
		return append(slices.Clone(c.warnings[:maxWarnings]), fmt.Sprintf("%d more paths are left out", more))
	}
	return c.warnings
}

// skip decides what it means that the path at can't be had: nothing if it is
// not there, a warning if it is refused, and otherwise the end of the capture.
func (c *capture) skip(at string, err error) error {
	if absent(err) {
		return nil
	}
	if errors.Is(err, errOutside) {
		c.outside = append(c.outside, at)
	}
	for _, refusal := range []error{
		errOutside, errWithheld, errOutput, errSpecial, errLinkType, errName, errElsewhere,
		fs.ErrPermission, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL,
	} {
		if errors.Is(err, refusal) {
			c.warnings = append(c.warnings, leftOut(at, err))
			return nil
		}
	}
	return fmt.Errorf("read %.200q: %w", at, cause(err))
}

// skipFile is skip for a file that was wanted as one of k.
func (c *capture) skipFile(sc *scope, at string, k kinds, err error) error {
	if !absent(err) {
		c.omit(sc, at, k, false)
	}
	return c.skip(at, err)
}

// skipPath is skip for the folder that a search begins at. dbt too passes over one that it may not open.
func (c *capture) skipPath(s search, at string, err error) error {
	if !absent(err) && !errors.Is(err, fs.ErrPermission) {
		c.omit(s.scope, at, s.kinds, true)
	}
	return c.skip(at, err)
}

func leftOut(at string, why error) string {
	return fmt.Sprintf("%.200q is left out: %v", at, cause(why))
}

// keep takes over a reference to b.
func (c *capture) keep(w wanted, b *blob) {
	if !c.admit(w, b) {
		c.source.store.release(b)
		return
	}
	c.bytes += b.size
	c.files[w.at] = file{blob: b, data: w.kinds&^dataKinds == 0}
}

// admit judges a file by its content, where its name can't tell. It warns of one that somebody may miss.
func (c *capture) admit(w wanted, b *blob) bool {
	if w.kinds&kindYAML != 0 && (sensitive.LikeProfiles(sensitive.Fold(w.name)) || sensitive.LikeProfiles(sensitive.Fold(path.Base(w.at)))) {
		counts, safe := judgeProfiles(b)
		if !safe {
			c.warnings = append(c.warnings, leftOut(w.at, errProfiles))
			if counts {
				c.omit(w.scope, w.at, w.kinds, false)
			}
		}
		return safe
	}
	if b.traits.admit(w.kinds) {
		return true
	}
	if b.traits.privateKey {
		c.warnings = append(c.warnings, leftOut(w.at, errWithheld))
	}
	// Past its start, a large file may yet be a semantic model.
	if w.kinds&kindOSI != 0 && (b.traits.semanticModel || b.size > headSize) {
		_ = c.skipFile(w.scope, w.at, w.kinds, errWithheld) // only warns
	}
	return false
}

// readQueue reads the files that the stat cache could not vouch for.
func (c *capture) readQueue() error {
	queue := c.queue
	c.queue = nil
	for len(queue) > 0 {
		n := 1
		for n < len(queue) && queue[n].dir == queue[0].dir && queue[n].scope == queue[0].scope {
			n++
		}
		if err := c.readSiblings(queue[:n]); err != nil {
			return err
		}
		queue = queue[n:]
	}
	return nil
}

func (c *capture) readSiblings(siblings []wanted) error {
	f, lost := c.reach(siblings[0].scope, siblings[0].dir)
	if lost == nil {
		defer f.close()
	}
	for _, w := range siblings {
		delete(c.files, w.at)
		c.bytes -= w.size
		err := lost
		if err == nil {
			err = c.read(f, w)
		}
		switch {
		case err == nil:
		case errors.Is(err, ErrLimit):
			return c.source.tooManyBytes(w.at)
		case errors.Is(err, fs.ErrPermission) && w.kinds&^dataKinds != 0:
			// dbt would fail here too, rather than answer without the file.
			return fmt.Errorf("read %.200q: %w", w.at, cause(err))
		default:
			if err := c.skipFile(w.scope, w.at, w.kinds, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *capture) read(f folder, w wanted) error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	b, st, err := f.load(w.name, c.source.store, c.source.rules.MaxBytes-c.bytes)
	if err != nil {
		return err
	}
	if c.stamps != nil && st != (stamp{}) {
		c.stamps[w.at] = knownFile{stamp: st, blob: b}
	}
	c.keep(w, b)
	return nil
}

// addProject reads a project's dbt_project.yml and the named files beside it.
// It reads at once, as they say what else to look for.
func (c *capture) addProject(sc *scope, beside ...string) (Project, error) {
	at := sc.prefix + projectFile
	f, err := c.reach(sc, sc.dir)
	if err != nil {
		return Project{}, &ProjectError{File: at, Err: fmt.Errorf("its folder can't be opened: %w", cause(err))}
	}
	defer f.close()

	later := c.queue
	c.queue = nil
	for _, name := range append([]string{projectFile}, beside...) {
		if err := c.addRootFile(sc, f, name); err != nil {
			return Project{}, err
		}
	}
	if err := c.readQueue(); err != nil {
		return Project{}, err
	}
	c.queue = later

	if b := c.files[at].blob; b != nil {
		return parseProject(at, b, c.source.rules.Env)
	}
	if holds(f, projectFile) {
		return Project{}, &ProjectError{File: at, Err: errors.New("it must be a regular file, or a link to a YAML file in the project or in `allow_dirs`")}
	}
	return Project{}, &ProjectError{File: at, Err: fmt.Errorf("%w, so this folder is not a dbt project", fs.ErrNotExist)}
}

func (c *capture) addRootFile(sc *scope, f folder, name string) error {
	at := sc.prefix + name
	if mode, _, err := f.stat(name); err != nil || !isLink(mode) {
		return c.addFile(f, wanted{scope: sc, dir: sc.dir, name: name, at: at, kinds: kindYAML})
	}
	target, err := c.follow(path.Join(sc.dir, name))
	if err != nil {
		return c.skipFile(sc, at, kindYAML, err)
	}
	return c.addTarget(sc, target, at, kindYAML)
}
