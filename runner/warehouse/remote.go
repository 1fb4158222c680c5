package warehouse

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/sandbox"
	"github.com/dbtbox/dbtbox/sandbox/egress"
)

const (
	// loginService sends the login. It is in no Setup, so no parse, cache or waiting container has it,
	// and it is never on the host's disk.
	loginService = "login"
	// forwardService is followed by a host:port, for drivers that can't use a proxy.
	forwardService = "tcp:"

	// minScrubbed keeps a very short secret from blanking out every other word.
	minScrubbed = 4
)

// A Tunnel is an Access whose job holds a login and makes its own connections. Nothing on the
// host looks inside them: only the login's grants keep the job from writing.
type Tunnel interface {
	// Refused lists the hosts that the job asked for in vain.
	Refused() []string
	// Scrub hides credentials that a driver let slip. It can't stop a job that means to show them.
	Scrub(text string) string
}

// A remote is a warehouse with no gateway. Its jobs parse with placeholders for credentials.
type remote struct {
	target *profile.Target
	opts   Options
}

// loggedIn reports whether the job may have the target's credentials.
func (r *remote) loggedIn() bool { return r.opts.Write || r.target.Name == r.opts.Config.ReadTarget }

func (r *remote) Setup() Setup {
	return Setup{Kind: "remote", Write: r.opts.Write, Profile: r.target.Public}
}

func (r *remote) Warm() {}

func (r *remote) Enforcement() string {
	if !r.loggedIn() {
		return "The container has no network and no credentials, so only tools that need no warehouse run."
	}
	return fmt.Sprintf("Only the grants of the target %q keep a job from writing. A job that connects holds that login "+
		"and can reveal it. It reaches the warehouse's hosts and no others.", r.target.Name)
}

func (r *remote) Open(context.Context, Folders) (Access, error) {
	if !r.loggedIn() {
		return nil, r.noLogin()
	}
	keyDir := path.Join(sandbox.ScratchDir, "keys")
	login, err := r.target.Remote.Login(keyDir)
	if err != nil { // its outer layer names the profile's place on the host
		return nil, fault.New(fault.Unavailable, "A job can't log in with the target %q: %v.", r.target.Name, errors.Unwrap(err))
	}
	proxy, err := egress.New(slices.Concat(login.Hosts, r.opts.Config.Egress.WarehouseHosts))
	if err != nil {
		return nil, fault.New(fault.Unavailable, "egress.warehouse_hosts: %v.", err)
	}
	fields := login.Fields
	if r.target.Type == "duckdb" {
		fields = with(fields, map[string]any{"config_options": duckOptions(fields, r.opts)})
	}
	message, err := json.Marshal(map[string]any{"profile": fields, "key_dir": keyDir, "keys": login.Files, "hosts": login.Hosts})
	if err != nil {
		return nil, fault.New(fault.Unavailable, "The target %q holds a value that can't be sent to a job, such as .inf or .nan.", r.target.Name)
	}
	return &remoteAccess{Proxy: proxy, login: message, secrets: login.Secrets}, nil
}

func (r *remote) noLogin() error {
	e := fault.New(fault.Unavailable, "This needs a connection to %s, and a READ_ONLY job gets no login for the target %q.", r.target.Type, r.target.Name)
	if name := r.opts.Config.ReadTarget; name != "" {
		return e.WithHint("Only the read_target %q has one. Leave `target` out; and the operator can check that this project's profile has that target.", name)
	}
	return e.WithHint("The operator can set read_target to a target whose role can't write. ls, parse, search, lineage, impact, describe and most of compile work without one.")
}

type remoteAccess struct {
	*egress.Proxy
	login   []byte
	secrets []string // longest first
}

// Serve drops its errors: the job's driver sees them, and Refused has the rest.
func (a *remoteAccess) Serve(ctx context.Context, service string, conn net.Conn) {
	switch address, forward := strings.CutPrefix(service, forwardService); {
	case forward:
		_ = a.Forward(ctx, conn, address)
	case service == egress.Service:
		_ = a.Proxy.Serve(ctx, conn)
	case service == loginService:
		_, _ = conn.Write(a.login)
	}
}

func (a *remoteAccess) Scrub(text string) string {
	for _, secret := range a.secrets {
		if len(secret) >= minScrubbed {
			text = strings.ReplaceAll(text, secret, "*****")
		}
	}
	return text
}

func (*remoteAccess) Fault() error  { return nil }
func (*remoteAccess) Commit() error { return nil }
func (*remoteAccess) Close() error  { return nil }
