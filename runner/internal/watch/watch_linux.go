package watch

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	selfEvents   = unix.IN_ATTRIB | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	folderEvents = selfEvents | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	// A file is watched itself, and not by its folder, which hears of no write through another hard link.
	fileEvents = selfEvents | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_DONT_FOLLOW
)

// local are the file systems that only this kernel can change. A share's other users raise no event.
var local = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC,
}

// budget is this process's share of the user's watches. Their editor needs some too.
var budget = sync.OnceValue(func() (most int64) {
	limit, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	_, _ = fmt.Sscan(string(limit), &most) // with no limit known, nothing is watched
	return most / 4
})

// spent counts the watches of all sets.
var spent atomic.Int64

// A Set is not safe for concurrent use.
type Set struct {
	events  *os.File // nil once there is a doubt
	fd      int
	watches int // the kernel numbers them from 1
}

// New returns an empty set, which must be closed.
func New() *Set {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return &Set{}
	}
	return &Set{events: os.NewFile(uintptr(fd), "inotify"), fd: fd}
}

// Folder watches the names in an open folder, and their modes.
func (s *Set) Folder(folder int) {
	var fs unix.Statfs_t
	if s.events != nil && (unix.Fstatfs(folder, &fs) != nil || !slices.Contains(local, uint32(fs.Type))) {
		s.Doubt()
	}
	if s.add(folder, ".", folderEvents) != nil {
		s.Doubt()
	}
}

// File watches the content of a file in a watched folder. If there is none, the folder tells of its coming.
func (s *Set) File(folder int, name string) {
	if err := s.add(folder, name, fileEvents); err != nil && !errors.Is(err, unix.ENOENT) {
		s.Doubt()
	}
}

func (s *Set) add(folder int, name string, events uint32) error {
	if s.events == nil {
		return nil
	}
	watch, err := unix.InotifyAddWatch(s.fd, "/proc/self/fd/"+strconv.Itoa(folder)+"/"+name, events|unix.IN_MASK_ADD)
	if err != nil || watch <= s.watches {
		return err
	}
	if s.watches++; spent.Add(1) > budget() {
		return unix.ENOSPC
	}
	return nil
}

// Doubt makes the set count as changed from now on.
func (s *Set) Doubt() { s.Close() }

// Changed reports whether anything may have changed since it was added.
func (s *Set) Changed() bool {
	if s.events == nil {
		return true
	}
	queued, err := unix.IoctlGetInt(s.fd, unix.TIOCINQ) // FIONREAD
	return err != nil || queued > 0
}

// Close gives the watches back. It may be called more than once.
func (s *Set) Close() {
	if s.events != nil {
		go s.events.Close() // the kernel takes some milliseconds
		spent.Add(-int64(s.watches))
		*s = Set{}
	}
}
