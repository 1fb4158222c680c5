// Package doctor checks all that a job needs, and says how to fix what fails. It builds nothing,
// runs only READ_ONLY jobs, and knows nothing of terminals.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/sandbox/docker"
)

// A Status is how a check came out.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Warning Status = "warning" // jobs run, but with less than they could have
	Failed  Status = "failed"
	Skipped Status = "skipped" // it needs something that failed
)

// A Check is one finding.
type Check struct {
	Name    string `json:"name"`
	Project string `json:"project,omitempty"` // the folder, if the check is of one project
	Status  Status `json:"status"`
	Detail  string `json:"detail"`
	Fix     string `json:"fix,omitempty"`
}

// An Engine is what is asked of the container engine, besides what a runner asks.
type Engine interface {
	Endpoint() docker.Endpoint
	Describe(ctx context.Context) (docker.Description, error)
	HasImage(ctx context.Context, tag string) (bool, error)
}

// An exam is one run of the checks.
type exam struct {
	runner *runner.Runner
	engine Engine
	found  func(Check)

	cluster     cluster // nil unless jobs run on one
	described   docker.Description
	engineWorks bool
	sandbox     *Check // once it has been probed
}

// Examine checks the engine and each of the runner's projects, and hands each check to found.
func Examine(ctx context.Context, r *runner.Runner, engine Engine, found func(Check)) {
	e := &exam{runner: r, engine: engine, found: func(c Check) {
		if ctx.Err() == nil { // or the check failed only because it was cancelled
			found(c)
		}
	}}
	e.cluster, _ = r.Engine.(cluster)
	e.found(Check{Name: "settings", Status: OK, Detail: cmp.Or(r.Config.File, "There is no configuration file.")})
	check := e.checkEngine(ctx)
	e.found(check)
	e.engineWorks = check.Status != Failed
	for _, project := range r.Surveys() {
		e.examineProject(ctx, project)
	}
}

// Unconfigured is the only check of a dbtbox that could not be set up.
func Unconfigured(err error) Check {
	return failed("settings", err, "Correct the flag, the DBTBOX_ variable or the configuration file. docs/configuration.md lists the settings.")
}

func passed(name, format string, args ...any) Check {
	return Check{Name: name, Status: OK, Detail: fmt.Sprintf(format, args...)}
}

// failed prefers a fault's own hint to fix.
func failed(name string, err error, fix string) Check {
	check := Check{Name: name, Status: Failed, Detail: err.Error(), Fix: fix}
	if f, ok := errors.AsType[*fault.Error](err); ok {
		check.Fix = cmp.Or(f.Hint, fix)
		if f.Cause != nil {
			check.Detail += "\nCause: " + f.Cause.Error()
		}
		if f.Line > 0 {
			check.Detail += fmt.Sprintf("\nAt: %s:%d", f.File, f.Line)
		} else if f.File != "" {
			check.Detail += "\nAt: " + f.File
		}
	}
	return check
}

func skipped(name string) Check {
	return Check{Name: name, Status: Skipped, Detail: "It needs what failed above."}
}
