// Package remote adds to the sandbox's contract what an engine on other machines needs. Its boxes
// can mount no folder of ours, so each has a keeper: a trusted program beside the confined one,
// which writes the box's files and sends back what was written.
//
// It knows nothing of any one engine, or of what the files are.
package remote

import (
	"context"

	"github.com/dbtbox/dbtbox/sandbox"
)

// The probe's names for the walls that only such a box needs.
const (
	Policy = "policy" // the engine's own network stops even the keeper
	Token  = "token"  // the box has no login to the engine
)

// An Engine starts boxes on other machines.
type Engine interface {
	// StartRemote is sandbox.Engine's Start. A mount has no source: it is a new folder, which the
	// keeper may write, at the same path.
	StartRemote(ctx context.Context, spec sandbox.Spec) (Box, error)
}

// A Box is a running program and its keeper. Close ends both.
type Box interface {
	sandbox.Box
	Keeper() *Keeper
	// Address is the box's IP address in the engine's network.
	Address() string
	// Fresh reports whether the box still has the whole of its spec's Life ahead of it.
	Fresh() bool
	// Stop ends the program and leaves the keeper. It may be called more than once.
	Stop() sandbox.Exit
}

// An Error is the engine's reason for not starting a box, or for ending one.
type Error struct {
	// Message, and Fix if one is known, are whole sentences that anyone may read.
	Message, Fix string
	// Passing means that another try may work, and Busy that the trouble is a lack of room.
	Passing, Busy bool
	// Cause is for the operator: it may name the engine's machines and accounts.
	Cause error
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Cause }
