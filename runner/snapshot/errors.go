package snapshot

import (
	"errors"
	"fmt"
	"syscall"
)

// Errors from a capture match these. No message names a host path.
var (
	// ErrLimit means that the project is past Rules.MaxFiles or Rules.MaxBytes.
	ErrLimit = errors.New("the project is too large")
	// ErrPackagesMissing means that a declared package is not installed.
	ErrPackagesMissing = errors.New("packages are declared but not installed")
	// ErrNotAllowed means that a package lies where the rules don't reach.
	ErrNotAllowed = errors.New("not allowed")
	// ErrChanging means that a file changed during every attempt to read it.
	ErrChanging = errors.New("it keeps changing; try again once it is saved")
)

// Why a path is left out. Each completes the sentence "x is left out: ...".
var (
	errOutside   = errors.New("it leads nowhere or outside the project; the operator can add its folder to `allow_dirs`")
	errWithheld  = errors.New("secrets, hidden files, virtual environments and dbt's output never reach a job")
	errOutput    = errors.New("it is in `output_dirs`, which hold only data")
	errProfiles  = errors.New("under that name, only valid YAML that lists dbt resources and holds no profile reaches a job")
	errSpecial   = errors.New("it is not a regular file")
	errLinkType  = errors.New("it links to a file of a type that dbt does not read there")
	errName      = errors.New("its name is not valid UTF-8")
	errElsewhere = errors.New("it is a submodule, whose history is kept elsewhere")
)

// A ProjectError is a fault in a dbt_project.yml. When the file is missing, the
// error matches fs.ErrNotExist.
type ProjectError struct {
	File string // relative to the project
	Line int    // from 1; 0 if the fault has no line
	Err  error
}

func (e *ProjectError) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *ProjectError) Unwrap() error { return e.Err }

// cause strips the host path from a system call's error.
func cause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

// absent reports whether err means that there is nothing at a path.
func absent(err error) bool {
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR)
}
