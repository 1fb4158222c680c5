package job

import (
	"context"
	"errors"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/warehouse"
)

// A Build is an EXECUTION job.
type Build struct{ *Job }

// Execute runs one of dbt's commands, and commits what it wrote even if some nodes failed, as dbt
// does. It fills in the request's fingerprints, and keeps the reply's. artifacts is as in Commit.
func (b *Build) Execute(ctx context.Context, request protocol.ExecuteRequest) (_ *protocol.ExecuteReply, artifacts string, err error) {
	if request.Fingerprints, err = b.TakeFingerprints(ctx); err != nil {
		return nil, "", err
	}
	reply, askErr := decode[protocol.ExecuteReply](b.send(ctx, protocol.Execute.Op, request))
	var holding protocol.Fingerprints
	if code := fault.CodeOf(askErr); code == fault.NoMatch || code == fault.InvalidParams {
		holding = request.Fingerprints // no node ran
	} else if reply != nil {
		holding = reply.Fingerprints
	}

	if artifacts, err = b.Commit(ctx); err != nil {
		return nil, "", err
	}
	if artifacts != "" {
		if err := b.KeepFingerprints(ctx, holding); err != nil {
			b.Warnf("%v", err)
		}
	}
	return reply, artifacts, askErr
}

// Commit ends the job's container and keeps what it wrote. What an interrupted job wrote to a
// copy is never kept. It returns the folder of dbt's artifacts, which are untrusted and stay until the job ends,
// or "" if there are none.
func (b *Build) Commit(ctx context.Context) (artifacts string, err error) {
	s := b.session
	if s == nil || !s.loaded {
		return "", nil
	}
	if s.interrupted {
		if access, ok := s.current(false).(warehouse.InPlace); ok && access.WritesInPlace() {
			b.Warnf("The DuckDB file is past limits.copy_bytes, so this job worked on the file itself. Some of its work may be saved, and some that it reported may not be. Run it again.")
		}
		return "", nil
	}
	// Until the container is gone, it could still be writing.
	if err := s.worker.Stop(); err != nil {
		return "", fault.New(fault.Unavailable, "The job's container could not be stopped, so its changes to a DuckDB file may not be saved.").Because(err)
	}
	// This comes first: it fails if the container's folders are gone, and its database with them.
	if artifacts, err = s.worker.Box().Collect(ctx, grant.TargetFolder); err != nil {
		return "", err
	}
	if access := s.revoke(); access != nil {
		err = errors.Join(access.Commit(), access.Close())
	}
	return artifacts, err
}
