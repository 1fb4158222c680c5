package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/runner/duckfile"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/sandbox"
)

const (
	// lockWait is how long a job waits for another program to let go of a database.
	lockWait = 3 * time.Second
	// extensionDir is where the image has DuckDB's extensions.
	extensionDir = "/opt/dbtbox/duckdb_extensions"
	inMemory     = ":memory:"
)

type duckDB struct {
	setup  protocol.WarehouseSetup
	files  []duckFile
	lender *duckfile.Lender
}

// A duckFile is a database on the host, and its place below a container's folder.
type duckFile struct {
	host, place string
	write       bool
}

func newDuckDB(target *profile.Target, opts Options) *duckDB {
	d := &duckDB{lender: opts.Lender}
	db := target.DuckDB
	fields := map[string]any{"path": d.place(db.Path, db.FileName, opts.Write)}

	var attach []any
	for _, a := range db.Attach {
		write := opts.Write && !a.ReadOnly
		attach = append(attach, with(a.Fields, map[string]any{
			"path":      d.place(a.Path, a.FileName, write),
			"read_only": !write && a.Path != "", // DuckDB refuses a read-only database in memory
		}))
	}
	if attach != nil {
		fields["attach"] = attach
	}

	options := duckOptions(target.Public, opts)
	if !opts.Write && db.Path != "" {
		options["access_mode"] = "read_only"
	}
	fields["config_options"] = options

	d.setup = protocol.WarehouseSetup{Kind: "duckdb", Write: opts.Write, Profile: with(target.Public, fields)}
	// Locks are taken in one order, so that two jobs can't each hold what the other waits for.
	slices.SortFunc(d.files, func(a, b duckFile) int { return cmp.Compare(a.host, b.host) })
	return d
}

// duckOptions fits a profile entry's config_options to the container.
func duckOptions(entry map[string]any, opts Options) map[string]any {
	// Half of the memory is left for dbt, and for what DuckDB allocates outside its own limit.
	memory, scratch := opts.Box.Limits.Memory, opts.Box.Limits.Scratch
	defaults := map[string]any{"memory_limit": fmt.Sprintf("%dB", max(memory-scratch, memory/4)/2)}
	fixed := map[string]any{
		"extension_directory":          extensionDir,
		"autoinstall_known_extensions": false,
		"temp_directory":               path.Join(box.WritableDir, grant.SpillFolder),
	}
	if !opts.Write {
		fixed["temp_directory"] = path.Join(sandbox.ScratchDir, grant.SpillFolder)
		fixed["max_temp_directory_size"] = fmt.Sprintf("%dB", scratch/8*7)
	}
	own, _ := entry["config_options"].(map[string]any)
	return with(with(defaults, own), fixed)
}

// place notes a database that the job needs, and returns its path in the container.
// The file keeps its name, from which DuckDB takes the catalogue's.
func (d *duckDB) place(host, name string, write bool) string {
	if host == "" {
		return inMemory
	}
	f := duckFile{host: host, place: path.Join("db", strconv.Itoa(len(d.files)), name), write: write}
	d.files = append(d.files, f)
	if write {
		return path.Join(box.WritableDir, f.place)
	}
	return path.Join(box.ReadOnlyDir, f.place)
}

func (d *duckDB) Setup() protocol.WarehouseSetup { return d.setup }

func (d *duckDB) Warm() {}

func (d *duckDB) Enforcement() string {
	return "The database is on a read-only mount, and DuckDB opens it with access_mode read_only. " +
		"The container has no network and no credentials."
}

func (d *duckDB) Open(ctx context.Context, job Job) (Access, error) {
	folders, err := job.Folders()
	if err != nil {
		return nil, err
	}
	access := &duckAccess{}
	for _, f := range d.files {
		loan, err := d.borrow(ctx, f, folders)
		if err != nil {
			return nil, errors.Join(duckFault(err), access.Close())
		}
		access.loans = append(access.loans, loan)
		if f.write {
			access.written = append(access.written, loan)
		}
	}
	return access, nil
}

func (d *duckDB) borrow(ctx context.Context, f duckFile, folders box.Folders) (*duckfile.Loan, error) {
	root, lend, mode := folders.ReadOnly, d.lender.Share, os.FileMode(0o755)
	if f.write {
		root, lend, mode = folders.Writable, d.lender.Checkout, 0o777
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

type duckAccess struct {
	loans, written []*duckfile.Loan
}

func (*duckAccess) Serve(context.Context, string, net.Conn) {}
func (*duckAccess) Fault() error                            { return nil }

func (a *duckAccess) Commit() error {
	for _, loan := range a.written {
		if err := loan.Commit(); err != nil {
			return duckFault(fmt.Errorf("the job's changes could not be saved: %w", err))
		}
	}
	return nil
}

func (a *duckAccess) Close() (err error) {
	for _, loan := range a.loans {
		err = errors.Join(err, loan.Close())
	}
	return err
}
