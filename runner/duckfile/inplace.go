package duckfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A database that is lent in place is the user's own file, under a second name. The job's DuckDB
// holds its lock, so that the lock lasts as long as the writing does, whatever becomes of us. The
// job's WAL is beside the second name, and is lost with a killed job. DuckDB writes over no block
// that its header points to, so the file is then whole, as of its last checkpoint.
//
// Whenever the job has the file closed, another program can leave a WAL beside the first name. The
// borrower must look for one after each open, and before it writes.

// lendInPlace reports whether it has done so. If not, the loan is as it was.
func (n *Loan) lendInPlace() bool {
	// An earlier WAL would be checkpointed in the job's folder, and stay beside the file as well.
	if n.db == nil || n.lender.InPlace == nil || hasWAL(n.dir, n.name()) {
		return false
	}
	user, ok := n.lender.InPlace(n.db.stat.Size)
	if !ok {
		return false
	}
	n.inPlace = n.lender.mirror.Link(n.db.File, n.dst) && admit(n.db.File, user) == nil && unlock(n.db.File) == nil
	if !n.inPlace {
		_ = errors.Join(n.clear(), n.db.restore()) // the copy reports what still fails
	}
	return n.inPlace
}

// commitInPlace reports whether the job's work is all in the file. If it is not, the file is locked
// again, to be replaced with what the job left.
func (n *Loan) commitInPlace(jobDir *os.File) (done bool, err error) {
	if err := n.db.restore(); err != nil {
		return false, err
	}
	name := filepath.Base(n.dst)
	if left, err := lstatAt(jobDir, name); err != nil || !sameFile(left, &n.db.stat) || hasWAL(jobDir, name) {
		if err = n.db.lock(true); err == nil && hasWAL(n.dir, n.name()) {
			err = errors.New("another program wrote to it while the job ran; run the job again")
		}
		return false, err
	}
	if !n.db.stillNamed() {
		return false, errReplaced
	}
	return true, errors.Join(n.db.checkHeader(), n.db.Sync())
}

func hasWAL(dir *os.File, database string) bool {
	for _, suffix := range walSuffixes {
		if _, err := lstatAt(dir, database+suffix); !errors.Is(err, fs.ErrNotExist) {
			return true
		}
	}
	return false
}

// restore takes back what admit gave, in this process or in one that was killed.
func (f *file) restore() error {
	if err := dismiss(f.File); err != nil {
		return fmt.Errorf("take the job's user off its access list: %w", err)
	}
	return unix.Fstat(fd(f.File), &f.stat)
}
