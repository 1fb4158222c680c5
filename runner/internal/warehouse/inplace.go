package warehouse

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
)

const (
	// witnessFile is made and locked by a build's worker, before it asks for its databases.
	witnessFile = "witness"
	// walService is asked each time a build has opened its databases, and before it writes.
	walService = "wal"
)

// An InPlace is an Access that may write the user's own file, so that its changes can't be discarded.
type InPlace interface{ WritesInPlace() bool }

func (a *duckAccess) WritesInPlace() bool { return a.inPlace != "" }

// mayLendInPlace allows it only for all that a job writes. Of rows that are moved from one place to
// another, a killed job could otherwise keep the removal and lose the copy.
func (d *duckDB) mayLendInPlace(size int64) bool {
	written := len(d.opts.Outputs)
	for _, f := range d.files {
		if f.write {
			written++
		}
	}
	return written == 1 && size > int64(d.opts.Config.Limits.CopyBytes)
}

// checkWAL lets the job go on unless another program got at the file while the job had it closed, and
// left a WAL. The job can't see that one, and its next checkpoint would make the two unreadable together.
func (a *duckAccess) checkWAL(conn net.Conn) error {
	for _, suffix := range []string{".wal", ".wal.checkpoint"} {
		if _, err := os.Lstat(a.inPlace + suffix); a.WritesInPlace() && !errors.Is(err, fs.ErrNotExist) {
			return fault.New(fault.Busy, "Another program wrote to the DuckDB database during this job, which has stopped so as to lose none of that.").
				WithHint("Run the job again.")
		}
	}
	_, _ = conn.Write([]byte("y")) // the container that misses it gets no further
	return nil
}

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
