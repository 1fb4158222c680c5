package duckfile

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// tryLock takes a lock that conflicts with DuckDB's F_SETLK but belongs to f
// alone. A plain F_SETLK would end when any other job closed the same file.
func tryLock(f *os.File, exclusive bool) error {
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	if exclusive {
		lock.Type = unix.F_WRLCK
	}
	return unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &lock)
}

func unlock(f *os.File) error {
	return unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
}

func createUnnamed(dir *os.File) (*os.File, bool) {
	f, err := openAt(dir, ".", unix.O_RDWR|unix.O_TMPFILE, 0o600)
	return f, err == nil
}

func linkUnnamed(f *os.File, dir int, name string) error {
	return unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(fd(f)), dir, name, unix.AT_SYMLINK_FOLLOW)
}
