// Package snapshot owns the filtered, content-addressed copies of a dbt project
// that jobs run on. It decides which files a job may see, and it treats the
// project, dbt_project.yml included, as the work of an adversary who keeps
// editing while it is read.
//
// Files are judged by name, type and place: a secret that someone saved as
// models/notes.sql is copied like any model.
//
// The package knows nothing of jobs, engines or git.
package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync/atomic"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/lend"
	"github.com/dbtbox/dbtbox/runner/internal/sensitive"
)

// hashVersion keeps hashes made under different rules from matching.
const hashVersion = "dbtbox snapshot 1\x00"

// Index maps each file's slash-separated path to the SHA-256 of its content.
type Index map[string]string

// A Snapshot is an immutable copy of a project. Callers share it, so they must
// not change its fields. Whoever receives one calls Release once.
type Snapshot struct {
	Hash     string // covers every path and its content
	Files    Index
	Project  Project
	Warnings []string // what was left out and why; they name no host path
	Omitted  []string // the paths left out that plain dbt would parse, sorted

	// Data are the files that Rules.ListData left where they are, sorted. Hash does not cover them.
	Data []lend.File
	// Parses reports whether dbt would take a file at a path in the project for a part of it.
	Parses func(path string) bool

	forBoxes
	store    *Store
	files    map[string]file
	listed   map[string]string
	withData bool
	local    map[string]string // the host folder of each package that is installed as a link, by its name
	refs     atomic.Int64
}

// forBoxes lets a snapshot be put in a box.
type forBoxes = box.Tree

// file is one member of a snapshot.
type file struct {
	blob *blob
	data bool // included for the warehouse to read, not for dbt to parse
}

// newSnapshot takes over the caller's reference to each blob.
func newSnapshot(store *Store, files map[string]file, project Project, warnings []string, withData bool) *Snapshot {
	s := &Snapshot{
		Files: make(Index, len(files)), Project: project, Warnings: warnings,
		store: store, files: files, withData: withData,
	}
	sum := sha256.New()
	line := []byte(hashVersion)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		hash := files[path].blob.hash
		s.Files[path] = hash
		line = append(append(append(line, path...), 0), hash...)
		sum.Write(line)
		line = line[:0]
	}
	s.Hash = hex.EncodeToString(sum.Sum(nil))
	s.forBoxes = box.NewTree(s.Files, func(path string) string { return files[path].blob.path })
	resources := project.resources()
	s.Parses = func(at string) bool {
		return parsed(resources, at) || hostpath.Within(sensitive.Fold(project.PackagesPath), sensitive.Fold(at))
	}
	s.refs.Store(1)
	return s
}

// Retain adds a holder, who must call Release in turn.
func (s *Snapshot) Retain() {
	if s.refs.Add(1) <= 1 {
		panic("snapshot: Retain after the last Release")
	}
}

// Release drops a holder. After the last one, content that no other snapshot
// holds is deleted. Folders filled by Sync keep their files.
func (s *Snapshot) Release() {
	switch n := s.refs.Add(-1); {
	case n < 0:
		panic("snapshot: released too often")
	case n == 0:
		s.store.releaseAll(s.files)
	}
}

// ReadFile returns the content of a file in the snapshot. For any other path
// the error matches fs.ErrNotExist.
func (s *Snapshot) ReadFile(path string) ([]byte, error) {
	f, ok := s.files[path]
	if !ok {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
	}
	return os.ReadFile(f.blob.path)
}

// Sync brings dir, which holds exactly the files of from (nil if it is empty or
// missing), up to date. The files are hard links into the store: mount dir read-only.
func (s *Snapshot) Sync(dir string, from Index) error { return box.Link(dir, s, from) }

// Changes lists, in order, the paths in which two indexes differ.
type Changes struct {
	Added, Modified, Removed []string
}

// Diff reports what turns one index into another.
func Diff(from, to Index) Changes {
	var c Changes
	for path, hash := range to {
		if old, ok := from[path]; !ok {
			c.Added = append(c.Added, path)
		} else if old != hash {
			c.Modified = append(c.Modified, path)
		}
	}
	for path := range from {
		if _, ok := to[path]; !ok {
			c.Removed = append(c.Removed, path)
		}
	}
	slices.Sort(c.Added)
	slices.Sort(c.Modified)
	slices.Sort(c.Removed)
	return c
}
