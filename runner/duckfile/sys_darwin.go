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

func unlock(f *os.File) error { return unix.Flock(fd(f), unix.LOCK_UN) }

// No database is lent in place here: a container is in a virtual machine, and APFS copies at no cost.
func admit(*os.File, uint32) error { return errors.ErrUnsupported }

func dismiss(*os.File) error { return nil }

func createUnnamed(*os.File) (*os.File, bool) { return nil, false }

func linkUnnamed(*os.File, int, string) error { return errors.ErrUnsupported }
