package runner

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/warehouse"
	"github.com/dbtbox/dbtbox/runner/worker"
)

// A session is a job's container, and its access to the warehouse once dbt has asked for that.
type session struct {
	worker    *worker.Worker
	warehouse warehouse.Warehouse
	loaded    bool
	parse     worker.Parse
	asked     bool // something that can't be cached has run

	ctx    context.Context // ends with the job
	cancel context.CancelFunc

	mu      sync.Mutex
	opened  bool
	access  warehouse.Access
	openErr error
}

// Ask has the job's container answer a request, and decodes the answer into out. Each of a job's
// requests goes to the same container, which is claimed by the first.
//
// If the warehouse failed, that is the error, even where the container carried on without it; out
// then holds whatever it did answer.
func (j *Job) Ask(ctx context.Context, op string, args, out any) error {
	reply, err := j.ask(ctx, op, args)
	if j.session != nil {
		j.session.asked = true
	}
	if len(reply.Result) > 0 {
		if bad := decodeAnswer(reply.Result, out); bad != nil {
			return bad
		}
	}
	return err
}

func (j *Job) ask(ctx context.Context, op string, args any) (worker.Reply, error) {
	s, err := j.open(ctx)
	if err != nil {
		return worker.Reply{}, err
	}
	emit := func(e Event) {
		if tunnel := s.tunnel(); tunnel != nil {
			e.Text = tunnel.Scrub(e.Text)
		}
		j.emit(e)
	}
	reply, err := s.worker.Ask(ctx, op, args, worker.Hooks{Event: emit, Serve: s.serve})
	j.interrupted = j.interrupted || !s.worker.Running()
	if tunnel := s.tunnel(); tunnel != nil {
		j.noteTunnel(tunnel, reply, err)
	}
	j.note(reply)
	if hostErr := s.fault(); hostErr != nil && !j.interrupted {
		err = hostErr
	}
	return reply, err
}

// noteTunnel takes the login out of a reply's warnings and error, and warns of refused hosts.
// Those don't fail the job, since drivers also try hosts that they can do without.
func (j *Job) noteTunnel(tunnel warehouse.Tunnel, reply worker.Reply, err error) {
	for i, warning := range reply.Warnings {
		reply.Warnings[i] = tunnel.Scrub(warning)
	}
	if e, ok := errors.AsType[*fault.Error](err); ok && j.session.worker.Running() {
		e.Message, e.Hint = tunnel.Scrub(e.Message), tunnel.Scrub(e.Hint)
	}
	if refused := tunnel.Refused(); len(refused) > 0 {
		j.Warnf("dbtbox refused to connect this job to %s. If the warehouse needs that, the operator can add it to egress.warehouse_hosts.",
			tunnel.Scrub(strings.Join(refused, ", ")))
	}
}

func decodeAnswer(data []byte, out any) error {
	if err := decodeJSON(data, out); err != nil {
		return fault.New(fault.Internal, "The job's container sent an answer of the wrong shape.").Because(err)
	}
	return nil
}

// note turns what came with a reply into warnings.
func (j *Job) note(reply worker.Reply) {
	const most = 50 // it is the container that decides how many there are
	for _, warning := range reply.Warnings[:min(len(reply.Warnings), most)] {
		j.Warnf("%s", warning)
	}
	for _, name := range reply.MissingEnv[:min(len(reply.MissingEnv), most)] {
		switch _, set := j.Config().HostEnv(name); {
		case set && strings.HasPrefix(name, "DBT_ENV_SECRET"):
			j.Warnf("The project reads %s, which is withheld from jobs. The operator can show it to deps alone, with egress.package_secrets.", name)
		case set:
			j.Warnf("The project reads %s, which is set on the host but withheld from jobs. The operator can allow it with `--env %s`.", name, name)
		}
	}
}

// open gives the job a container that has loaded its snapshot, once.
func (j *Job) open(ctx context.Context) (*session, error) {
	p, err := j.prepare(ctx)
	if err != nil {
		return nil, err
	}
	if j.session == nil {
		w, err := j.claim(ctx, p)
		if err != nil {
			return nil, err
		}
		j.session = &session{worker: w, warehouse: p.warehouse}
		j.session.ctx, j.session.cancel = context.WithCancel(ctx)
		j.runner.Log.Debug("job has its container", "job", j.id, "container", w.ID())
		for _, warning := range w.Warnings() {
			j.Warnf("The container engine does not enforce a limit: %s", warning)
		}
	}
	s := j.session
	if s.loaded {
		return s, nil
	}
	j.emit(Event{Text: "Loading the project."})
	s.parse, err = s.worker.Load(ctx, p.input, worker.LoadOptions{Event: j.emit})
	j.parseWarnings = s.parse.Warnings
	j.note(worker.Reply{MissingEnv: s.parse.MissingEnv})
	// Waiting containers save the default parse. Any other, the next job would have to repeat.
	if err == nil && (!j.runner.Serving || j.Config().Pool.Size == 0 || j.scope.Vars != "" || j.scope.Target != "") {
		err = s.worker.Save(ctx)
	}
	s.loaded = err == nil
	return s, err
}

// Place makes a new read-only folder in the job's container, and returns its path there.
// fill is given the folder's path on the host, and must leave what it adds readable by all.
func (j *Job) Place(ctx context.Context, name string, fill func(dir string) error) (string, error) {
	s, err := j.open(ctx)
	if err != nil {
		return "", err
	}
	return s.worker.Place(name, fill)
}

// claim takes a waiting container, or starts one. Only READ_ONLY containers ever wait.
func (j *Job) claim(ctx context.Context, p *plan) (*worker.Worker, error) {
	if j.class == ReadOnly {
		key := goalKey(p.input, j.project.epoch.Load())
		if w, ok := j.runner.pool.Claim(ctx, j.project, key); ok {
			if w.Image() == p.image.Tag() {
				return w, nil
			}
			j.runner.chores.Go(w.Close) // the target needs another adapter
		}
	}
	j.emit(Event{Text: "Starting a container."})
	go p.warehouse.Warm()
	return j.runner.start(ctx, j.project.spec(j.class, p.image), p.image, j.emit)
}

// serve answers a stream that the container opened during a request.
func (s *session) serve(ctx context.Context, service string, conn net.Conn) {
	access := s.grant(service == "warehouse")
	switch {
	case access == nil:
	case service == "warehouse":
		_, _ = conn.Write([]byte("y")) // the container that misses it gets no further
	default:
		access.Serve(ctx, service, conn)
	}
}

// grant returns the job's access, or nil if it has none. With open, it tries once to get it.
func (s *session) grant(open bool) warehouse.Access {
	s.mu.Lock()
	defer s.mu.Unlock()
	if open && !s.opened {
		s.opened = true
		s.access, s.openErr = s.warehouse.Open(s.ctx, s.worker.Folders())
	}
	return s.access
}

// tunnel is nil unless the container has been given a login.
func (s *session) tunnel() warehouse.Tunnel {
	tunnel, _ := s.grant(false).(warehouse.Tunnel)
	return tunnel
}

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
	s.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	access := s.access
	s.opened, s.access = true, nil
	return access
}

// Commit ends an EXECUTION job's container and keeps what it wrote, whether or not dbt succeeded.
// What an interrupted job wrote is never kept. It returns the folder of dbt's artifacts, which are
// untrusted and stay until the job ends, or "" if there are none.
func (j *Job) Commit() (artifacts string, err error) {
	s := j.session
	if s == nil || !s.loaded || j.interrupted || j.class == ReadOnly {
		return "", nil
	}
	// Until the container is gone, it could still be writing.
	if err := s.worker.Stop(); err != nil {
		return "", fault.New(fault.Unavailable, "The job's container could not be stopped, so its changes to a DuckDB file were discarded.").Because(err)
	}
	if access := s.revoke(); access != nil {
		err = errors.Join(access.Commit(), access.Close())
	}
	return s.worker.TargetDir(), err
}

// release gives up all that the job holds. Changes that were not committed are discarded.
func (j *Job) release() {
	if j.plan != nil {
		defer j.plan.release()
	}
	s := j.session
	if s == nil {
		return
	}
	if j.class != ReadOnly {
		_ = s.worker.Stop() // Close reports a failure
	}
	if access := s.revoke(); access != nil {
		if err := access.Close(); err != nil {
			j.runner.Log.Warn("a job's warehouse access was not cleanly closed", "job", j.id, "cause", err)
		}
	}
	// Removing a container takes longer than most jobs, so the answer doesn't wait for it.
	j.runner.chores.Go(s.worker.Close)
	if j.class == ReadOnly {
		j.runner.pool.Wake(j.project)
	}
}
