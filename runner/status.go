package runner

import (
	"errors"
	"slices"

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

// Transitions is the state machine. A job begins as Queued, and never goes back.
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
