package duckfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A staged file waits in a folder to become target. Where the file system
// allows, it has no name, so a killed process leaves nothing. Elsewhere its name
// follows from the target's, so the next commit removes what a killed one left.
type staged struct {
	*os.File
	dir     *os.File
	target  string
	unnamed bool
}

func newStaged(dir *os.File, target string) (s *staged, err error) {
	s = &staged{dir: dir, target: target}
	if err := removeAt(dir, s.tempName()); err != nil {
		return nil, err
	}
	if s.File, s.unnamed = createUnnamed(dir); s.unnamed {
		return s, nil
	}
	s.File, err = openAt(dir, s.tempName(), unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, 0o600)
	return s, err
}

func (s *staged) tempName() string { return ".dbtbox-" + digest(s.target) }

// link gives the file a name that must not yet exist.
func (s *staged) link(dir int, name string) error {
	if s.unnamed {
		return linkUnnamed(s.File, dir, name)
	}
	return unix.Linkat(fd(s.dir), s.tempName(), dir, name, 0)
}

// replace renames the file over its target. A rename needs a name to start
// from: spare, a path outside the user's folder, if it is on the same mount.
func (s *staged) replace(spare string) error {
	if s.unnamed {
		if s.link(unix.AT_FDCWD, spare) == nil {
			defer func() { _ = os.Remove(spare) }()
			return unix.Renameat(unix.AT_FDCWD, spare, fd(s.dir), s.target)
		}
		if err := s.link(fd(s.dir), s.tempName()); err != nil {
			return err
		}
	}
	return unix.Renameat(fd(s.dir), s.tempName(), fd(s.dir), s.target)
}

func (s *staged) Close() error {
	return errors.Join(removeAt(s.dir, s.tempName()), s.File.Close())
}
