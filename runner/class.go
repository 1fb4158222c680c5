package runner

import "github.com/dbtbox/dbtbox/runner/internal/grant"

// A Class says what a job may change.
type Class int

const (
	// Execution jobs may change the warehouse. It is the zero value, so that a tool whose class
	// was forgotten is kept from agents.
	Execution Class = iota
	// ReadOnly jobs change nothing: not the warehouse, the project or the host.
	ReadOnly
)

func (c Class) String() string {
	if c == ReadOnly {
		return "READ_ONLY"
	}
	return "EXECUTION"
}

// permits reports whether a caller with this ceiling may run a job of that class.
func (c Class) permits(job Class) bool { return job == ReadOnly || c == Execution }

// purpose is where a class becomes what a job is granted.
func (c Class) purpose() grant.Purpose {
	if c == ReadOnly {
		return grant.Read
	}
	return grant.Build
}
