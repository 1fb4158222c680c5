package warehouse

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/sandbox"
)

const (
	// extensionDir is where the image has DuckDB's extensions.
	extensionDir = "/opt/dbtbox/duckdb_extensions"
	inMemory     = ":memory:"
)

// A duckDB is a target's files on this host, and its login if the job is to use one.
type duckDB struct {
	opts   Options
	local  *profile.DuckDB
	remote *remote
	setup  protocol.WarehouseSetup
	files  []duckFile
}

// A duckFile is a database on the host, and its place below a container's folder.
type duckFile struct {
	host, place string
	write       bool
}

func newDuckDB(target *profile.Target, opts Options) *duckDB {
	d := &duckDB{opts: opts, local: target.DuckDB}
	login, placed := target.Remote, map[string]any{}
	if login != nil {
		d.local = login.Local
	} else if opts.Login {
		login = d.local.Remote
	}
	if target.Remote == nil || d.local.Path != "" {
		placed["path"] = d.place(d.local.Path, d.local.FileName, opts.Write)
	}
	d.placeRest(placed)
	// Locks are taken in one order, so that two jobs can't each hold what the other waits for.
	slices.SortFunc(d.files, func(a, b duckFile) int { return cmp.Compare(a.host, b.host) })

	d.setup = protocol.WarehouseSetup{Kind: "duckdb", Write: opts.Write, Profile: d.fit(target.Public, placed)}
	if target.Remote != nil { // its placeholder names the catalogue until the job logs in
		d.setup.Profile["path"] = target.Public["path"]
	}
	if login != nil {
		d.setup.Kind = "remote"
		whole := *target
		whole.Remote = login
		d.remote = &remote{target: &whole, opts: opts, fit: func(entry map[string]any) map[string]any { return d.fit(entry, placed) }}
	}
	return d
}

// placeRest gives fields the container's paths of the attachments and the modules.
func (d *duckDB) placeRest(fields map[string]any) {
	var attach, modules []any
	for _, a := range d.local.Attach {
		write := d.opts.Write && !a.ReadOnly
		at := cmp.Or(a.Address, d.place(a.Path, a.FileName, write))
		// DuckDB refuses a read-only database in memory.
		attach = append(attach, with(a.Fields, map[string]any{"path": at, "read_only": !write && at != inMemory}))
	}
	for n := range d.local.ModulePaths {
		modules = append(modules, path.Join(box.ReadOnlyDir, d.moduleFolder(n)))
	}
	if attach != nil {
		fields["attach"] = attach
	}
	if modules != nil {
		fields["module_paths"] = modules
	}
}

// fit returns a profile entry for the container. The entry's own attachments are those that need a login.
func (d *duckDB) fit(entry, placed map[string]any) map[string]any {
	fields := with(entry, placed)
	if afar, ok := entry["attach"].([]any); ok {
		local, _ := placed["attach"].([]any)
		fields["attach"] = slices.Concat(local, afar)
	}
	options := duckOptions(entry, d.opts)
	if !d.opts.Write && d.local.Path != "" {
		options["access_mode"] = "read_only"
	}
	fields["config_options"] = options
	return fields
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
	if d.remote != nil {
		return d.remote.Enforcement()
	}
	return "The database is on a read-only mount, and DuckDB opens it with access_mode read_only. " +
		"The container has no network and no credentials."
}
