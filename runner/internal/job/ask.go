package job

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	"github.com/dbtbox/dbtbox/internal/dbtenv"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/parsecache"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/internal/warehouse"
	"github.com/dbtbox/dbtbox/runner/internal/worker"
)

// maxWarnings bounds those of one reply: it is the container that decides how many there are.
const maxWarnings = 50

// Ask has the job's container answer a request. Each of a job's requests goes to the same
// container, which the first one takes.
//
// If the warehouse failed, that is the error, even where the container carried on without it. The
// reply is then whatever it did answer, or nil. With no error, it is never nil.
func Ask[Request, Reply any](ctx context.Context, j *Job, op protocol.Read[Request, Reply], request Request) (*Reply, error) {
	if err := j.Surround(ctx); err != nil {
		return nil, err
	}
	return decode[Reply](j.send(ctx, op.Op, request))
}

// Lookup is Ask for a request that an earlier job may have had answered, in which case no container
// is used. Jobs share the reply, so it must not be changed. If it has an Index method, that is
// called once first.
func Lookup[Request, Reply any](ctx context.Context, j *Job, op protocol.Lookup[Request, Reply], request Request) (*Reply, error) {
	plan, err := j.prepare(ctx)
	if err != nil {
		return nil, err
	}
	key, err := json.Marshal(protocol.Request{Op: op.Name, Args: request})
	if err != nil {
		return nil, err
	}
	keep := j.shared.Parses.Remember
	answer, found := j.shared.Parses.Answer(plan.Input, string(key))
	if found {
		j.cached, j.parse = true, answer.Parse
		j.warnOfEnv(answer.Parse.MissingEnv)
		j.warnOf(answer.Reply)
		j.shared.Supply.Touch(j.terms.Project)
		if value, ok := answer.Value.(*Reply); ok {
			return value, nil
		}
	} else {
		reply, err := j.send(ctx, protocol.Op{Name: op.Name}, request)
		if err != nil {
			return nil, err
		}
		answer, keep = parsecache.Answer{Reply: reply, Parse: j.session.worker.Parse()}, j.shared.Parses.KeepAnswer
	}

	value, err := decode[Reply](answer.Reply, nil)
	if err != nil {
		return nil, err
	}
	if indexer, ok := any(value).(interface{ Index() }); ok {
		indexer.Index()
	}
	answer.Value = value
	keep(plan.Input, string(key), answer)
	return value, nil
}

// send makes a request, and once more with the earlier state if a selector turns out to need that.
func (j *Job) send(ctx context.Context, op protocol.Op, request any) (protocol.Reply, error) {
	reply, err := j.exchange(ctx, op, request)
	if err == nil || !reply.NeedsState || j.plan.Grant.Write {
		return reply, err
	}
	if err := j.giveState(ctx); err != nil {
		return protocol.Reply{}, err
	}
	return j.exchange(ctx, op, request)
}

func (j *Job) exchange(ctx context.Context, op protocol.Op, request any) (protocol.Reply, error) {
	s, err := j.open(ctx)
	if err != nil {
		return protocol.Reply{}, err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	defer context.AfterFunc(s.ctx, func() { abort(context.Cause(s.ctx)) })()

	reply, err := s.worker.Ask(ctx, op, request, worker.Hooks{Event: j.terms.Transcript.Emit, Serve: s.serve})
	s.interrupted = s.interrupted || !s.worker.Running()
	// A refusal doesn't fail the job, since drivers also try hosts that they can do without.
	if tunnel, ok := s.current(false).(warehouse.Tunnel); ok && len(tunnel.Refused()) > 0 {
		j.Warnf("dbtbox refused to connect this job to %s. If the warehouse needs that, the operator can add it to egress.warehouse_hosts.",
			untrusted.FromJob(strings.Join(tunnel.Refused(), ", ")))
	}
	j.warnOf(reply)
	j.deferred = reply.Deferred // it has those of the earlier requests too
	if hostErr := s.fault(); hostErr != nil && op.Services != 0 && !s.interrupted {
		err = hostErr
	}
	return reply, err
}

// decode returns a reply's result along with its request's error. It keeps every digit of a number.
func decode[Reply any](reply protocol.Reply, requestErr error) (*Reply, error) {
	value := new(Reply)
	switch {
	case len(reply.Result) == 0 && requestErr != nil:
		return nil, requestErr
	case len(reply.Result) == 0:
		return value, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(reply.Result))
	decoder.UseNumber()
	if err := decoder.Decode(value); err != nil {
		return nil, WrongShape(err)
	}
	return value, requestErr
}

// WrongShape describes a reply that could not be decoded.
func WrongShape(cause error) error {
	return fault.New(fault.Internal, "The job's container sent an answer of the wrong shape.").Because(cause)
}

// warnOf turns what came with a reply into warnings.
func (j *Job) warnOf(reply protocol.Reply) {
	for _, warning := range reply.Warnings[:min(len(reply.Warnings), maxWarnings)] {
		j.terms.Transcript.Warn(warning)
	}
	j.warnOfEnv(reply.MissingEnv)
}

func (j *Job) warnOfEnv(missing []string) {
	for _, warning := range dbtenv.Missing(j.Config(), j.terms.Project.Dir, missing[:min(len(missing), maxWarnings)], j.terms.Variables...) {
		j.Warnf("%s", warning)
	}
}
