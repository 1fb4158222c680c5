package job

import (
	"cmp"
	"context"
	"errors"
	"net"
	"path"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dbtbox/dbtbox/internal/authorities"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/identity"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/state"
	"github.com/dbtbox/dbtbox/runner/internal/supply"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/internal/worker"
	"github.com/dbtbox/dbtbox/runner/packages"
	"github.com/dbtbox/dbtbox/runner/snapshot"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/sandbox/egress"
	"github.com/dbtbox/dbtbox/sandbox/wire"
)

// InstallPackages runs `dbt deps` on a copy of the project's root files, and brings back the
// package folder and the lock file. It is the only job that writes in the project. Its container
// reaches the operator's package hosts, and has no profile, no data and no writable mount.
func (b *Build) InstallPackages(ctx context.Context, upgrade, lockOnly bool) ([]packages.Package, error) {
	cfg, project := b.Config(), b.terms.Project
	proxy, err := egress.New(cfg.Egress.PackageHosts)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "egress.package_hosts: %v.", err)
	}
	source, claim, err := project.Source()
	if err != nil {
		return nil, err
	}
	files, err := source.CaptureDeps(ctx)
	if err != nil {
		return nil, project.Fault(err)
	}
	defer files.Release()
	for _, warning := range files.Warnings {
		b.Warnf("%s", warning)
	}
	installation, err := packages.Begin(packages.Options{
		ProjectDir: project.Dir, Folder: files.Project.PackagesPath, Local: files.Local,
		MaxFiles: cfg.Limits.SnapshotFiles, MaxBytes: int64(cfg.Limits.SnapshotBytes),
	})
	if err != nil {
		return nil, packagesFault(err)
	}
	defer func() {
		if err := installation.Close(); err != nil {
			b.Warnf("The old packages were not all removed: %v", err)
		}
	}()

	services := &depsServices{proxy: proxy, installation: installation, err: errNoPackages}
	lock, err := b.runDeps(ctx, claim, files, protocol.DepsRequest{Upgrade: upgrade, Lock: lockOnly}, services.serve)
	unpackErr := services.finish()
	switch refused := proxy.Refused(); {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil && len(refused) > 0:
		return nil, untrusted.Errorf(fault.Denied, "The packages need %s, which deps may not reach. Nothing was changed.",
			untrusted.FromJob(text.Cut(strings.Join(refused, ", "), 500))).
			WithHint("If you trust that host, add it to egress.package_hosts.")
	case err != nil && (unpackErr == nil || errors.Is(unpackErr, errNoPackages)):
		return nil, services.explain(err)
	case unpackErr != nil && !lockOnly:
		return nil, packagesFault(unpackErr)
	}
	listed, err := packages.ReadLock(lock)
	if err == nil {
		err = installation.Commit(lock)
	}
	return listed, packagesFault(err)
}

// runDeps returns the lock file that dbt leaves, if any. Its container is gone by then.
func (b *Build) runDeps(ctx context.Context, claim *state.Claim, files snapshot.Deps, request protocol.DepsRequest, serve wire.Handler) ([]byte, error) {
	const folder = "deps"
	cfg, out := b.Config(), b.terms.Transcript
	granted, err := grant.For(grant.Request{Config: cfg, Purpose: grant.Install})
	if err != nil {
		return nil, err
	}
	image, err := b.terms.Project.Image(b.adapter())
	if err != nil {
		return nil, err
	}
	if request.Authorities, err = authorities.Chosen(cmp.Or(cfg.Egress.CABundle, cfg.Image.CABundle), "GIT_SSL_CAINFO", "SSL_CERT_FILE"); err != nil {
		return nil, fault.New(fault.Unavailable, "No package was changed: %v.", err)
	}
	out.Say("Starting a container.")
	w, err := b.shared.Supply.Start(ctx, supply.Order{Grant: granted, Image: image, Claim: claim, Progress: out.Emit})
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if err := w.Box().Put(ctx, folder, files); err != nil {
		return nil, err
	}
	request.Files, request.Project, request.Packages = path.Join(box.ReadOnlyDir, folder), files.ProjectDir, files.Project.PackagesPath
	request.Hub, request.Vars, request.Env = cfg.Egress.PackageHub, b.terms.Choice.Vars, cfg.PackageEnviron()
	for _, name := range cfg.Egress.PackageSecrets {
		out.Screen.Conceal(request.Env[name])
	}
	reply, err := w.Ask(ctx, protocol.Deps.Op, request, worker.Hooks{Event: out.Emit, Serve: serve})
	b.warnOf(reply)
	answer, err := decode[protocol.DepsReply](reply, err)
	if err != nil {
		return nil, err
	}
	return answer.Lock, nil
}

// adapter names the image whose dbt will read the packages, since the hub's choice of versions
// depends on dbt's. Like dbt, deps does without a profile.
func (b *Build) adapter() string {
	if prof, err := b.terms.Project.Profile(); err == nil {
		if target, err := prof.Target(b.Config().Target); err == nil {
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

	lastConnection atomic.Pointer[error]

	unpack sync.Once
	err    error
}

func (s *depsServices) serve(ctx context.Context, service string, conn net.Conn) {
	switch service {
	case egress.Service:
		s.lastConnection.Store(new(s.proxy.Serve(ctx, conn)))
	case "packages":
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		s.unpack.Do(func() { s.err = s.installation.Unpack(conn) })
	}
}

// unreached is how package egress fails to make a connection.
type unreached interface {
	error
	Destination() string
}

// untrustedCertificate matches what requests and git say of one.
var untrustedCertificate = regexp.MustCompile(`(?i)certificate[ _](verif|problem)`)

// explain replaces dbt's error if the network is its cause, which dbt and git say little of.
func (s *depsServices) explain(err error) error {
	if last := s.lastConnection.Load(); last != nil {
		if failed, ok := errors.AsType[unreached](*last); ok {
			return untrusted.Errorf(fault.Unavailable, "The packages need %s, which can't be reached: %s. Nothing was changed.",
				untrusted.FromJob(failed.Destination()), identity.NetworkCause(failed)).
				WithHint("Check this machine's network, and HTTPS_PROXY, HTTP_PROXY and NO_PROXY.").Because(err)
		}
	}
	if untrustedCertificate.MatchString(err.Error()) {
		return fault.New(fault.Unavailable, "A package's host has a certificate that is not trusted. Nothing was changed.").
			WithHint("If a company's proxy or server signs it, name that authority's PEM file in egress.ca_bundle.").Because(err)
	}
	return err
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
