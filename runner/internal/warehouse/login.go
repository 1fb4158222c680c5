package warehouse

import (
	"encoding/json"
	"errors"
	"path"
	"slices"

	"github.com/dbtbox/dbtbox/internal/authorities"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/identity"
	"github.com/dbtbox/dbtbox/sandbox"
	"github.com/dbtbox/dbtbox/sandbox/egress"
)

// A login is a target's credentials, ready for the one container that is to hold them.
type login struct {
	*identity.Login
	kind    identity.Holder
	message []byte
	proxy   *egress.Proxy
}

// logIn reads the target's credentials. It makes no connection.
func (r *remote) logIn(keeper *identity.Keeper, kind identity.Holder) (*login, error) {
	keyDir := path.Join(sandbox.ScratchDir, "keys")
	whole, err := r.target.Remote.Login(keyDir)
	if err != nil { // its outer layer names the profile's place on the host
		return nil, fault.New(fault.Unavailable, "A job can't log in with the target %q: %v.", r.target.Name, errors.Unwrap(err))
	}
	l := &login{kind: kind}
	if l.Login, err = keeper.Split(whole, kind); err != nil {
		return nil, err
	}
	if l.proxy, err = egress.New(slices.Concat(l.Hosts, r.opts.Config.Egress.WarehouseHosts, storageHosts(r.target.Type, kind))); err != nil {
		return nil, fault.New(fault.Unavailable, "egress.warehouse_hosts: %v.", err)
	}
	trusted, err := authorities.Chosen(r.opts.Config.Egress.CABundle)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "The file in egress.ca_bundle can't be used.").Because(err)
	}
	fields := l.Fields
	if r.fit != nil {
		fields = r.fit(fields)
	}
	_, resumes := l.Source.(identity.Resumer)
	l.message, err = json.Marshal(map[string]any{
		"profile": fields, "key_dir": keyDir, "keys": l.Files, "hosts": append([]string{}, l.Hosts...), "from_host": l.Source != nil, "resumes": resumes,
		"authorities": trusted,
	})
	if err != nil {
		return nil, fault.New(fault.Unavailable, "The target %q holds a value that can't be sent to a job, such as .inf or .nan.", r.target.Name)
	}
	return l, nil
}

// storageHosts are where Snowflake puts large results. A region or an account comes first in their
// names, so the list can't be narrower. Anyone can have a bucket there, so no job gets it.
func storageHosts(adapter string, kind identity.Holder) []string {
	if adapter != "snowflake" || kind != identity.Connector {
		return nil
	}
	return []string{
		"*.amazonaws.com:443", "*.amazonaws.com.cn:443", "*.blob.core.windows.net:443", "*.blob.core.usgovcloudapi.net:443",
		"storage.googleapis.com:443", "*.storage.googleapis.com:443", "*.rep.googleapis.com:443",
	}
}
