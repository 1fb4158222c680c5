package duckfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// tryLock takes a lock that conflicts with DuckDB's F_SETLK, as flock does on
// the BSDs, but belongs to f alone. A plain F_SETLK would end when any other job
// closed the same file.
func tryLock(f *os.File, exclusive bool) error {
	how := unix.LOCK_SH
	if exclusive {
		how = unix.LOCK_EX
	}
	return unix.Flock(fd(f), how|unix.LOCK_NB)
}

func createUnnamed(*os.File) (*os.File, bool) { return nil, false }

func linkUnnamed(*os.File, int, string) error { return errors.ErrUnsupported }
