package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/records"
)

// A Status is a job's state.
type Status string

// The states. Transitions has the ways between them.
const (
	Queued    Status = records.StatusQueued
	Running   Status = records.StatusRunning
	Succeeded Status = records.StatusSucceeded
	Failed    Status = records.StatusFailed
	Denied    Status = records.StatusDenied
	TimedOut  Status = records.StatusTimedOut
	Cancelled Status = records.StatusCancelled
	// Lost is only ever seen in a record: the job's process died.
	Lost Status = records.StatusLost
)

// Transitions is the state machine. A job begins as Queued, and nothing is retried.
var Transitions = map[Status][]Status{
	Queued:  {Running, Failed, Denied, Cancelled, Lost},
	Running: {Succeeded, Failed, Denied, TimedOut, Cancelled, Lost},
}

func (s Status) canBecome(next Status) bool { return slices.Contains(Transitions[s], next) }

// The causes with which a job's context ends.
var (
	errTimedOut  = errors.New("the job's time is up")
	errShutdown  = errors.New("dbtbox is shutting down")
	errRequested = errors.New("`dbtbox jobs cancel` was run")
)

// conclude turns the error of a job that ran under ctx into its last state and its fault.
func (j *Job) conclude(ctx context.Context, err error) (Status, *fault.Error) {
	cause := context.Cause(ctx)
	switch {
	case err == nil:
		return Succeeded, nil
	case fault.CodeOf(err) == fault.Denied && j.status == Queued:
		// It stays a denial, so that a caller can't keep one out of the records by cancelling at once.
	case j.status == Running && (errors.Is(cause, errTimedOut) || err == context.DeadlineExceeded): //nolint:errorlint // not some dial's timeout
		return TimedOut, fault.New(fault.LimitExceeded, "The job was stopped at its time limit of %v.", j.timeout()).
			WithHint("Narrow the request, or raise --timeout.")
	case errors.Is(cause, errShutdown), errors.Is(cause, errRequested):
		return Cancelled, fault.New(fault.Unavailable, "The job was cancelled: %v.", cause)
	case cause != nil:
		return Cancelled, fault.New(fault.Unavailable, "The job was cancelled by its caller.")
	}
	e, ok := errors.AsType[*fault.Error](err)
	if !ok {
		e = fault.New(fault.Internal, "dbtbox failed unexpectedly.").WithHint("The operator's log has the cause, under this job's id.").Because(err)
	}
	if e.Code == fault.Denied {
		return Denied, e
	}
	return Failed, e
}
