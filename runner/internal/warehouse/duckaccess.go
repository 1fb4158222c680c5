package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/dbtbox/dbtbox/runner/duckfile"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/lend"
)

// lockWait is how long a job waits for another program to let go of a database.
const lockWait = 3 * time.Second

func (d *duckDB) Open(ctx context.Context, job Job) (Access, error) {
	access := &duckAccess{}
	var login Access
	if d.remote != nil {
		var err error
		if login, err = d.remote.Open(ctx, job); err != nil {
			return nil, err
		}
	}
	if err := access.borrow(ctx, d, job); err != nil {
		return nil, errors.Join(err, access.Close())
	}
	if tunnel, ok := login.(*tunnel); ok {
		return &duckTunnel{access, tunnel}, nil
	}
	return access, nil
}

type duckAccess struct {
	loans, written []*duckfile.Loan
	inPlace        string // the host's path of the database that is not a copy, if any
	files          *lentFiles
	fault          atomic.Pointer[error]
}

// borrow takes the databases first, since their locks keep another build's files from arriving meanwhile.
func (a *duckAccess) borrow(ctx context.Context, d *duckDB, job Job) error {
	folders, err := job.Folders()
	if errors.Is(err, box.ErrNotShared) {
		a.files = &lentFiles{shelf: lend.NewShelf(nil, "")} // which stays empty
		return d.needsNoFile()
	} else if err != nil {
		return err
	}
	if err := d.makeOutputs(); err != nil {
		return err
	}
	for _, f := range d.files {
		loan, err := d.borrow(ctx, f, folders)
		if err != nil {
			return duckFault(err)
		}
		a.loans = append(a.loans, loan)
		if f.write {
			a.written = append(a.written, loan)
			own, _ := os.Lstat(f.host)
			if lent, _ := os.Lstat(filepath.Join(folders.Writable, f.place)); os.SameFile(own, lent) {
				a.inPlace = f.host
			}
		}
	}
	a.files, err = d.lendFiles(ctx, folders)
	return err
}

// needsNoFile refuses a job in a pod that would have to be lent a file.
func (d *duckDB) needsNoFile() error {
	const hint = "Set engine.kind to docker for this project, or use a warehouse that runs as a server."
	switch {
	case len(d.files) > 0:
		return fault.New(fault.Unavailable, "A DuckDB file can't be used on Kubernetes: it is on dbtbox's machine, and a job's pod can neither open it nor lock it.").WithHint(hint)
	case len(d.opts.Files.Data)+len(d.local.ModulePaths) > 0:
		return fault.New(fault.Unavailable, "DuckDB can't be used on Kubernetes with data files or module_paths: they are on dbtbox's machine, which a job's pod can't see.").WithHint(hint)
	}
	return nil
}

func (d *duckDB) borrow(ctx context.Context, f duckFile, folders box.Folders) (*duckfile.Loan, error) {
	root, lend, mode := folders.ReadOnly, d.opts.Lender.Share, os.FileMode(0o755)
	if f.write {
		lender := *d.opts.Lender
		lender.InPlace = func(size int64) (uint32, bool) {
			user, seen := witness(folders)
			return user, seen && d.mayLendInPlace(size)
		}
		root, lend, mode = folders.Writable, lender.Checkout, 0o777
	}
	if err := mkdirs(root, filepath.Dir(f.place), mode); err != nil {
		return nil, err
	}
	return lend(ctx, f.host, filepath.Join(root, f.place), lockWait)
}

// mkdirs makes rel below root, with this mode on its last part whatever the umask.
func mkdirs(root, rel string, mode os.FileMode) error {
	dir := filepath.Join(root, rel)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, mode))
}

func duckFault(err error) error {
	if errors.Is(err, duckfile.ErrBusy) {
		return fault.Wrap(fault.Busy, err).WithHint("DuckDB allows one writer or many readers. Try again when the other program is done.")
	}
	return fault.Wrap(fault.Unavailable, err)
}

func (a *duckAccess) Serve(ctx context.Context, service string, conn net.Conn) {
	var err error
	switch service {
	case filesService:
		err = a.files.serve(ctx, conn)
	case walService:
		err = a.checkWAL(conn)
	}
	if err != nil {
		a.fault.Store(&err)
	}
}

func (a *duckAccess) Fault() error {
	if err := a.fault.Load(); err != nil {
		return *err
	}
	return nil
}

// Commit saves the files before the databases, whose views read them.
func (a *duckAccess) Commit() error {
	filesErr := a.files.commit()
	if filesErr != nil && fault.CodeOf(filesErr) != fault.Denied {
		return filesErr
	}
	for _, loan := range a.written {
		if err := loan.Commit(); err != nil {
			return duckFault(fmt.Errorf("the job's changes could not be saved: %w", err))
		}
	}
	return filesErr
}

func (a *duckAccess) Close() (err error) {
	for _, loan := range a.loans {
		err = errors.Join(err, loan.Close())
	}
	return err
}

// A duckTunnel is the access of a job that has a login besides its files.
type duckTunnel struct {
	*duckAccess
	tunnel *tunnel
}

func (t *duckTunnel) Serve(ctx context.Context, service string, conn net.Conn) {
	t.duckAccess.Serve(ctx, service, conn) // each answers only its own services
	t.tunnel.Serve(ctx, service, conn)
}

func (t *duckTunnel) Fault() error      { return cmp.Or(t.duckAccess.Fault(), t.tunnel.Fault()) }
func (t *duckTunnel) Refused() []string { return t.tunnel.Refused() }
