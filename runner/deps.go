package runner

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/packages"
	"github.com/dbtbox/dbtbox/runner/snapshot"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/runner/worker"
	"github.com/dbtbox/dbtbox/sandbox/egress"
)

// DepsOptions are those of `dbt deps`.
type DepsOptions struct {
	Upgrade bool `json:"upgrade" help:"Resolve the versions again, instead of keeping to package-lock.yml."`
	Lock    bool `json:"lock"    help:"Write package-lock.yml, and install nothing."`
}

// InstallPackages runs `dbt deps` on a copy of the project's root files, and brings back the
// package folder and the lock file. It is the only job that writes in the project. Its container
// reaches the operator's package hosts, and has no profile, no data and no writable mount.
func (j *Job) InstallPackages(ctx context.Context, opts DepsOptions) ([]packages.Package, error) {
	if j.class == ReadOnly {
		return nil, fault.New(fault.Denied, "A READ_ONLY job can't install packages.")
	}
	cfg := j.Config()
	proxy, err := egress.New(cfg.Egress.PackageHosts)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "egress.package_hosts: %v.", err)
	}
	files, err := j.project.source.CaptureDeps(ctx)
	if err != nil {
		return nil, snapshotFault(err)
	}
	defer files.Release()
	for _, warning := range files.Warnings {
		j.Warnf("%s", warning)
	}
	installation, err := packages.Begin(packages.Options{
		ProjectDir: j.project.dir, Folder: files.Project.PackagesPath, Local: files.Local,
		MaxFiles: cfg.Limits.SnapshotFiles, MaxBytes: int64(cfg.Limits.SnapshotBytes),
	})
	if err != nil {
		return nil, packagesFault(err)
	}
	defer func() {
		if err := installation.Close(); err != nil {
			j.Warnf("The old packages were not all removed: %v", err)
		}
	}()

	services := &depsServices{proxy: proxy, installation: installation, err: errNoPackages}
	lock, err := j.runDeps(ctx, files, opts, services.serve)
	unpackErr := services.finish()
	switch refused := proxy.Refused(); {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil && len(refused) > 0:
		return nil, fault.New(fault.Denied, "The packages need %s, which deps may not reach. Nothing was changed.", text.Cut(strings.Join(refused, ", "), 500)).
			WithHint("If you trust that host, add it to egress.package_hosts.")
	case err != nil && (unpackErr == nil || errors.Is(unpackErr, errNoPackages)):
		return nil, err
	case unpackErr != nil && !opts.Lock:
		return nil, packagesFault(unpackErr)
	}
	listed, err := packages.ReadLock(lock)
	if err == nil {
		err = installation.Commit(lock)
	}
	return listed, packagesFault(err)
}

// runDeps returns the lock file that dbt leaves, if any. Its container is gone by then.
func (j *Job) runDeps(ctx context.Context, files snapshot.Deps, opts DepsOptions, serve func(context.Context, string, net.Conn)) ([]byte, error) {
	cfg := j.Config()
	image := cfg.Image.Recipe(j.project.adapter())
	spec := j.project.spec(j.class, image)
	spec.Write, spec.Mounts, spec.Neighbours = false, nil, nil
	j.emit(Event{Text: "Starting a container."})
	w, err := j.runner.start(ctx, spec, image, j.emit)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	dir, err := w.Place("deps", func(dir string) error { return files.Sync(dir, nil) })
	if err != nil {
		return nil, err
	}
	reply, err := w.Ask(ctx, "deps", struct {
		DepsOptions
		Files    string            `json:"files"`
		Project  string            `json:"project"`
		Packages string            `json:"packages"`
		Hub      string            `json:"hub"`
		Vars     YAML              `json:"vars"`
		Env      map[string]string `json:"env"`
	}{opts, dir, files.ProjectDir, files.Project.PackagesPath, cfg.Egress.PackageHub, j.scope.Vars, cfg.PackageEnviron()},
		worker.Hooks{Event: j.emit, Serve: serve})
	j.note(reply)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Lock []byte `json:"lock"`
	}
	err = decodeAnswer(reply.Result, &answer)
	return answer.Lock, err
}

// adapter names the image whose dbt will read the packages, since the hub's choice of versions
// depends on dbt's. Like dbt, deps does without a profile.
func (p *project) adapter() string {
	if prof, err := p.loadProfile(); err == nil {
		if target, err := prof.Target(p.runner.Config.Target); err == nil {
			return target.Type
		}
	}
	return "duckdb"
}

var errNoPackages = errors.New("the job's container sent no packages")

// depsServices are what a deps container may open streams to.
type depsServices struct {
	proxy        *egress.Proxy
	installation *packages.Installation

	unpack sync.Once
	err    error
}

func (s *depsServices) serve(ctx context.Context, service string, conn net.Conn) {
	switch service {
	case egress.Service:
		_ = s.proxy.Serve(ctx, conn) // the client was told, and Refused has what we need
	case "packages":
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		s.unpack.Do(func() { s.err = s.installation.Unpack(conn) })
	}
}

// finish waits for an archive that is being read, lets no other begin, and says how it went.
func (s *depsServices) finish() error {
	s.unpack.Do(func() {})
	return s.err
}

func packagesFault(err error) error {
	code := fault.Unavailable
	switch {
	case err == nil:
		return nil
	case errors.Is(err, packages.ErrBusy):
		code = fault.Busy
	case errors.Is(err, packages.ErrLimit):
		code = fault.LimitExceeded
	case errors.Is(err, packages.ErrRefused):
		code = fault.Denied
	}
	return fault.New(code, "No package was changed: %v.", err)
}
