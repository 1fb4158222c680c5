package hostpath

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func openWithoutLinks(path string, flags int) (int, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) { // before Linux 5.6, or under a seccomp filter
		return openByNames(filepath.Clean(path), flags)
	}
	return fd, err
}

// openByNames opens each folder on the way in turn.
func openByNames(path string, flags int) (int, error) {
	if path == "/" {
		return unix.Open(path, flags, 0)
	}
	dir, err := openByNames(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(dir) }()
	return unix.Openat(dir, filepath.Base(path), flags|unix.O_NOFOLLOW, 0)
}
