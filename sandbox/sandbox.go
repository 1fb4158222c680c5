// Package sandbox is the contract between a job and whatever confines it: plain data in, one
// stream out. It knows nothing of dbt, of tools or of any one container engine.
//
// The hardening is not part of the contract's data, so no caller can ask for less. Every box has
// no network, a read-only root, no capabilities, no way to gain any, and a user that is not root.
package sandbox

import (
	"context"
	"errors"
	"io"
	"time"
)

// ScratchDir is a box's private, size-limited writable folder.
const ScratchDir = "/tmp"

var (
	// ErrUnavailable means that the engine can't be reached.
	ErrUnavailable = errors.New("the container engine is not reachable")
	// ErrNoImage means that the engine lacks the spec's image.
	ErrNoImage = errors.New("the job image is missing")
)

// An Engine starts boxes.
type Engine interface {
	// Start returns once the box's program runs. ctx bounds the start only.
	Start(ctx context.Context, spec Spec) (Box, error)
}

// A Spec describes one box.
type Spec struct {
	Image   string
	Program []string // nil is the image's own
	Runtime string   // "" is the engine's default
	Owner   Owner
	Mounts  []Mount
	Limits  Limits
	// Background makes the box yield the CPU to others.
	Background bool
	// Life is the longest that the box is used for, once it has work. An engine may end it some time after that.
	Life time.Duration
}

// An Owner is the process that must remove a box. Once it is dead, any process of its realm may.
type Owner struct {
	// Realm is shared by the processes that can tell whether each other are alive.
	Realm string
	ID    string
}

// A Mount shows a host folder inside a box.
type Mount struct {
	Source, Target string
	Writable       bool
}

// Limits bound what a box can use.
type Limits struct {
	Memory    int64 // bytes, Scratch included
	Scratch   int64 // bytes in ScratchDir
	CPUs      float64
	Processes int64
}

// A Box is a running program. Its standard input and output are its only link to the host.
type Box interface {
	io.ReadWriter
	// ID identifies the box to the engine's operator.
	ID() string
	// Warnings names each part of the spec that the engine can't enforce.
	Warnings() []string
	// SetBackground changes Spec.Background.
	SetBackground(ctx context.Context, background bool) error
	// Close ends the box and waits until it is removed. It may be called more than once.
	Close() Exit
}

// An Exit says how a box ended.
type Exit struct {
	// Code is the program's exit status, or -1 if the engine did not say.
	Code int
	// Stderr is the end of the program's standard error. It is untrusted.
	Stderr string
	// OutOfMemory is set if the engine says that the box reached its limit.
	OutOfMemory bool
	// Cause is the engine's own reason for the end, if it gave one.
	Cause error
	// Err is set if the box could not be seen to be gone.
	Err error
}
