package job

import (
	"context"
	"io"
	"net"
	"path"
	"sync"

	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/connector"
	"github.com/dbtbox/dbtbox/runner/internal/identity"
	"github.com/dbtbox/dbtbox/runner/internal/warehouse"
	"github.com/dbtbox/dbtbox/runner/internal/worker"
)

// A session is a job's container, and its access to the warehouse once dbt has asked for that.
type session struct {
	job         *Job
	worker      *worker.Worker
	loaded      bool
	interrupted bool // the container did not get to finish a request

	ctx    context.Context // ends with the job
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	opened  bool
	access  warehouse.Access
	openErr error
}

// open gives the job a container that has loaded its snapshot, once.
func (j *Job) open(ctx context.Context) (*session, error) {
	plan, err := j.prepare(ctx)
	if err != nil {
		return nil, err
	}
	out := j.terms.Transcript
	if j.session == nil {
		if ask := j.terms.AskForContainer; ask != nil {
			if err := ask(); err != nil {
				return nil, err
			}
		}
		w, err := j.shared.Supply.Take(ctx, j.terms.Project, plan, out.Emit)
		if err != nil {
			return nil, err
		}
		j.session = &session{job: j, worker: w}
		j.session.ctx, j.session.cancel = context.WithCancelCause(ctx)
		j.shared.Log.Debug("job has its container", "job", j.ID(), "container", w.Box().ID())
		for _, warning := range w.Box().Warnings() {
			j.Warnf("The container engine does not enforce a limit: %s", warning)
		}
	}
	s := j.session
	if s.loaded {
		return s, nil
	}
	out.Say("Loading the project.")
	err = s.worker.Load(ctx, plan.Input, worker.LoadOptions{Event: out.Emit})
	j.parse = s.worker.Parse()
	j.warnOfEnv(j.parse.MissingEnv)
	// Waiting containers save the default parse. Any other, the next job would have to repeat.
	if choice := j.terms.Choice; err == nil && (!j.shared.Supply.Stocked() || choice.Vars != "" || choice.Options != nil || choice.Target != "" || choice.OwnTarget != "") {
		err = s.worker.Save(ctx)
	}
	s.loaded = err == nil
	return s, err
}

// Load gives the job its container, and returns the error of its parse, if any.
func (j *Job) Load(ctx context.Context) error {
	_, err := j.open(ctx)
	return err
}

// Copy puts a new read-only file in the job's container, and returns its path there.
func (j *Job) Copy(ctx context.Context, name string, content io.Reader) (string, error) {
	s, err := j.open(ctx)
	if err != nil {
		return "", err
	}
	return path.Join(box.ReadOnlyDir, name), s.worker.Box().Copy(ctx, name, content)
}

func (j *Job) endSession() {
	s := j.session
	if s == nil {
		return
	}
	if j.plan.Grant.Write {
		_ = s.worker.Stop() // before its locks go; its removal reports a failure
	}
	if access := s.revoke(); access != nil {
		if err := access.Close(); err != nil {
			j.shared.Log.Warn("a job's warehouse access was not cleanly closed", "job", j.ID(), "cause", err)
		}
	}
	j.shared.Supply.GiveBack(j.terms.Project, j.plan, s.worker)
}

// ID implements warehouse.Job.
func (s *session) ID() string { return s.job.ID() }

// Connector implements warehouse.Job.
func (s *session) Connector(ctx context.Context, login connector.Login) (*connector.Connector, error) {
	return s.job.shared.Supply.Connector(ctx, s.job.terms.Project, s.job.plan, login)
}

// Identities implements warehouse.Job.
func (s *session) Identities() *identity.Keeper { return s.job.shared.Supply.Identities }

// Folders implements warehouse.Job.
func (s *session) Folders() (box.Folders, error) { return box.Shared(s.worker.Box()) }

// Conceal implements warehouse.Job.
func (s *session) Conceal(secrets ...string) { s.job.terms.Transcript.Screen.Conceal(secrets...) }

// Abort implements warehouse.Job.
func (s *session) Abort(cause error) { s.cancel(cause) }

// serve answers a stream that the container opened during a request.
func (s *session) serve(ctx context.Context, service string, conn net.Conn) {
	access := s.current(service == "warehouse")
	switch {
	case access == nil:
	case service == "warehouse":
		_, _ = conn.Write([]byte("y")) // the container that misses it gets no further
	default:
		access.Serve(ctx, service, conn)
	}
}

// current returns the job's access, or nil if it has none. With open, it tries once to get it.
func (s *session) current(open bool) warehouse.Access {
	s.mu.Lock()
	defer s.mu.Unlock()
	if open && !s.opened {
		s.opened = true
		s.access, s.openErr = s.job.plan.Warehouse.Open(s.ctx, s)
	}
	return s.access
}

// fault is what went wrong with the warehouse, as the host saw it.
func (s *session) fault() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.access != nil {
		return s.access.Fault()
	}
	return s.openErr
}

// revoke returns the job's access for closing, and makes sure that it gets no other.
func (s *session) revoke() warehouse.Access {
	s.cancel(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	access := s.access
	s.opened, s.access = true, nil
	return access
}
