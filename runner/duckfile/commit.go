package duckfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

var errReplaced = errors.New("something else replaced or removed it while the job ran; run the job again")

// Commit puts what the job left at dst in the database's place, atomically and
// durably. Call it once, after the container is gone, and then Close. If there
// was no database and the job made none, it does nothing.
func (n *Loan) Commit() error {
	if !n.writable || n.closed {
		return fmt.Errorf("save DuckDB database %q: it is not checked out", n.path)
	}
	n.writable = false
	if err := n.commit(); err != nil {
		return fmt.Errorf("save DuckDB database %q: %w", n.path, err)
	}
	return nil
}

func (n *Loan) commit() error {
	jobDir, err := os.Open(filepath.Dir(n.dst))
	if err != nil {
		return err
	}
	n.hold(jobDir)
	if n.inPlace {
		if done, err := n.commitInPlace(jobDir); done || err != nil {
			return err
		}
	}

	// Whatever is slow or likely to fail comes before the first change.
	db, err := n.stage(jobDir, "")
	if err != nil {
		return err
	}
	if db == nil {
		if n.db != nil {
			return errors.New("the job deleted its copy, so the original was kept")
		}
		return nil
	}
	wals := make(map[string]*staged)
	for _, suffix := range walSuffixes {
		if wals[suffix], err = n.stage(jobDir, suffix); err != nil {
			return err
		}
	}
	// Nobody may open the new database while the old WAL is still beside it.
	if err := tryLock(db.File, true); err != nil {
		return fmt.Errorf("lock the new file: %w", err)
	}

	// No call swaps two files at once. The database goes first because it holds
	// the old WAL's commits: the other order would lose them in a crash.
	if err := n.installDatabase(db); err != nil {
		return err
	}
	for _, suffix := range walSuffixes {
		if wal := wals[suffix]; wal != nil {
			err = wal.replace(n.lender.scratchName())
		} else {
			err = removeAt(n.dir, n.name()+suffix)
		}
		if err != nil {
			return fmt.Errorf("the database was replaced, but its WAL was not: %w", err)
		}
	}
	dir, err := openAt(n.dir, ".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (n *Loan) installDatabase(db *staged) error {
	if n.db == nil {
		err := db.link(fd(n.dir), n.name())
		if errors.Is(err, fs.ErrExist) {
			return errors.New("something else created it while the job ran, and that file was kept; run the job again")
		}
		return err
	}
	if err := os.MkdirAll(n.lender.mirror.Dir, 0o700); err != nil {
		return err
	}
	if !n.db.stillNamed() {
		return errReplaced
	}
	return db.replace(n.lender.scratchName())
}

// stage copies one of the job's files into the database's folder, or returns nil
// if the job left none. A copy, unlike a rename, carries over nothing but bytes:
// no owner, attribute or second link of the job's choosing.
func (n *Loan) stage(jobDir *os.File, suffix string) (*staged, error) {
	src, err := openFile(jobDir, filepath.Base(n.dst)+suffix, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		n.hold(src)
		if suffix == "" {
			err = src.checkHeader()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the job's copy was refused, and the original was kept: %w", err)
	}
	out, err := newStaged(n.dir, n.name()+suffix)
	if err != nil {
		return nil, err
	}
	n.hold(out)
	if err := hostpath.Fill(context.Background(), out.File, src.File); err != nil {
		return nil, err
	}
	if err := n.setOwnerAndMode(out.File); err != nil {
		return nil, err
	}
	return out, out.Sync()
}

// setOwnerAndMode follows the old database, or for a new one its folder.
func (n *Loan) setOwnerAndMode(f *os.File) error {
	model, mode := n.dir, fs.FileMode(0o644)
	if n.db != nil {
		model = n.db.File
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd(model), &stat); err != nil {
		return err
	}
	if n.db != nil {
		mode = fs.FileMode(stat.Mode).Perm()
	}
	if os.Geteuid() == 0 {
		if err := f.Chown(int(stat.Uid), int(stat.Gid)); err != nil {
			return err
		}
	} else if n.db != nil {
		// Only root can give a file away, and only a member can keep its group.
		_ = f.Chown(-1, int(stat.Gid))
	}
	return f.Chmod(mode)
}
