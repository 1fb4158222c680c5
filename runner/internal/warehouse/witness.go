package warehouse

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
)

// witnessFile is made and locked by a build's worker, before it asks for its databases.
const witnessFile = "witness"

// witness returns the user that a container is to this machine, and whether this machine sees its
// file locks. Under gVisor or in a virtual machine it does not, and nothing would then keep another
// program out of a database that the container writes.
func witness(folders box.Folders) (user uint32, ok bool) {
	f, err := hostpath.Regular(os.OpenFile(filepath.Join(folders.Writable, grant.SpillFolder, witnessFile), os.O_RDONLY|unix.O_NOFOLLOW|hostpath.NoWait, 0))
	if err != nil {
		return 0, false
	}
	defer f.Close()
	var stat unix.Stat_t
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	if unix.Fstat(int(f.Fd()), &stat) != nil || unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock) != nil {
		return 0, false
	}
	return stat.Uid, lock.Type == unix.F_WRLCK
}
