package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

const (
	defaultMaxFiles = 100_000
	defaultMaxBytes = 1 << 30
)

// Rules are the operator's say in what a snapshot holds.
type Rules struct {
	// AllowDirs are folders outside the project that links may lead into. An entry
	// may lie in another project, so its own links are not followed: give real paths.
	AllowDirs []string
	// DataDirs are folders, absolute or relative to the project, whose every
	// regular file is included, bar secrets. Any outside the project is ignored.
	DataDirs []string
	// ListData leaves data files where they are: a snapshot names them in Data, and neither
	// reads them nor counts their size.
	ListData bool
	// OutputDirs are absolute paths of folders that builds write to. None of their files is included.
	OutputDirs []string
	// Exclude are absolute paths of files and folders that are never copied.
	Exclude []string
	// MaxFiles and MaxBytes limit a snapshot. Zero means 100,000 files and 1 GiB.
	MaxFiles int
	MaxBytes int64
	// Env answers env_var in dbt_project.yml. Nil means that nothing is set.
	Env func(string) (string, bool)
	// Watch skips a capture's scan if the kernel has reported no change since the last. Env must
	// then always give the same answers.
	Watch bool
}

// A Source captures one project. It is safe for concurrent use.
type Source struct {
	store     *Store
	disk      disk
	rules     Rules
	root      string
	allowDirs []string
	dataDirs  []string // relative to root

	turn   chan struct{} // a lock that a cancelled caller can stop waiting for
	stamps map[string]knownFile
	latest map[bool]*Snapshot // by withData
	trails map[bool]*trail    // of the scans that found those
	past   []pastCapture      // oldest first
}

// Source returns the source of the project in root. Links in root are resolved
// now, so that a later link can't move it.
func (s *Store) Source(root string, rules Rules) *Source {
	rules.MaxFiles = cmp.Or(rules.MaxFiles, defaultMaxFiles)
	rules.MaxBytes = cmp.Or(rules.MaxBytes, defaultMaxBytes)
	if rules.Env == nil {
		rules.Env = func(string) (string, bool) { return "", false }
	}
	given, _ := filepath.Abs(root) // on failure it is empty, and opens nothing
	src := &Source{
		store: s, disk: disk{now: time.Now}, rules: rules, root: resolved(given),
		turn: make(chan struct{}, 1), stamps: map[string]knownFile{}, latest: map[bool]*Snapshot{}, trails: map[bool]*trail{},
	}
	for _, dir := range rules.AllowDirs {
		src.allowDirs = append(src.allowDirs, src.place(given, dir))
	}
	for _, dir := range rules.DataDirs {
		if rel, err := filepath.Rel(src.root, src.place(given, dir)); err == nil && filepath.IsLocal(rel) {
			src.dataDirs = append(src.dataDirs, rel)
		}
	}
	return src
}

// place returns the host path of one of the operator's folders. It follows only
// the links that are also on the way to the project, which the operator calls given.
func (s *Source) place(given, dir string) string {
	if !filepath.IsAbs(dir) {
		return filepath.Join(s.root, dir)
	}
	for dir = filepath.Clean(dir); len(given) > 1; given = filepath.Dir(given) {
		if hostpath.Within(given, dir) {
			return filepath.Join(resolved(given), dir[len(given):])
		}
	}
	return dir
}

// resolved frees p of links. Failing that it returns p, which then can't be opened.
func resolved(p string) string {
	target, _, _ := hostpath.Projects{}.Resolve(p)
	return cmp.Or(target, p)
}

// Root returns the project's folder: absolute, and free of links.
func (s *Source) Root() string { return s.root }

// Project reads dbt_project.yml alone. A fault in it is a *ProjectError.
func (s *Source) Project() (Project, error) {
	c := s.newCapture(context.Background(), s.disk, nil)
	defer c.discard()
	return c.addProject(&scope{dir: s.root})
}

// Capture returns the project as it is now; withData adds its CSV and Parquet
// files. While nothing changes it returns the same Snapshot. The caller releases
// the result, once for each call.
func (s *Source) Capture(ctx context.Context, withData bool) (*Snapshot, error) {
	if err := s.lock(ctx); err != nil {
		return nil, err
	}
	defer s.unlock()
	if !s.trails[withData].holds() {
		s.trails[withData].close()
		delete(s.trails, withData)
		watched := s.disk
		if s.rules.Watch {
			watched.trail = newTrail(s.disk.now, s.excluded)
		}
		if err := s.scan(ctx, watched, withData); err != nil {
			watched.trail.close()
			return nil, err
		}
		s.trails[withData] = watched.trail
	}
	s.latest[withData].Retain()
	return s.latest[withData], nil
}

// scan looks at every file, and brings the latest snapshot up to date.
func (s *Source) scan(ctx context.Context, d disk, withData bool) error {
	c := s.newCapture(ctx, d, s.stamps)
	defer c.discard()

	sc := &scope{dir: s.root}
	p, err := c.addProject(sc, rootFiles...)
	if err != nil {
		return err
	}
	if err := c.addPackages(p); err != nil {
		return err
	}
	if err := c.addOwnFiles(sc, p, withData); err != nil {
		return err
	}
	c.omitted = slices.Compact(slices.Sorted(slices.Values(c.omitted)))

	last := s.latest[withData]
	if last == nil || !maps.Equal(last.files, c.files) || !maps.Equal(last.listed, c.listed) ||
		!slices.Equal(last.Omitted, c.omitted) || !maps.Equal(last.local, c.local) ||
		!slices.Equal(last.Warnings, c.report()) || !reflect.DeepEqual(last.Project, p) {
		s.remember(c.finish(p, withData))
	}
	return nil
}

// addOwnFiles gathers the root project's resources and data, and reads all that is queued.
func (c *capture) addOwnFiles(sc *scope, p Project, withData bool) error {
	if err := c.addResources(sc, p); err != nil {
		return err
	}
	if err := c.addData(sc, withData); err != nil {
		return err
	}
	return c.readQueue()
}

// remember makes snap the latest, and forgets the stamps of files that are gone.
func (s *Source) remember(snap *Snapshot) {
	if last := s.latest[snap.withData]; last != nil {
		last.Release()
	}
	s.latest[snap.withData] = snap
	other := cmp.Or(s.latest[!snap.withData], snap)
	maps.DeleteFunc(s.stamps, func(at string, known knownFile) bool {
		return snap.files[at].blob != known.blob && other.files[at].blob != known.blob
	})
}

// Close releases the snapshots that the source keeps to answer quickly.
// Those that callers hold stay valid.
func (s *Source) Close() {
	s.turn <- struct{}{}
	defer s.unlock()
	for _, snap := range s.latest {
		snap.Release()
	}
	for _, p := range s.past {
		p.snap.Release()
	}
	for _, t := range s.trails {
		t.close()
	}
	clear(s.trails)
	clear(s.latest)
	clear(s.stamps)
	s.past = nil
}

func (s *Source) lock(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Source) unlock() { <-s.turn }

// checkLimits refuses a snapshot that the file at has taken past a limit.
func (s *Source) checkLimits(files int, bytes int64, at string) error {
	if files > s.rules.MaxFiles {
		return fmt.Errorf("%w: with %.200q it has more than %d files; remove some, or raise `limits.snapshot_files`", ErrLimit, at, s.rules.MaxFiles)
	}
	if bytes > s.rules.MaxBytes {
		return s.tooManyBytes(at)
	}
	return nil
}

func (s *Source) tooManyBytes(at string) error {
	return fmt.Errorf("%w: with %.200q it holds more than %d bytes; move large files out, or raise `limits.snapshot_bytes`", ErrLimit, at, s.rules.MaxBytes)
}
