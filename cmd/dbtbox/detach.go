package main

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/dbtbox/dbtbox/cmd/dbtbox/internal/outcome"
	"github.com/dbtbox/dbtbox/runner"
)

// A detached job is the same command, run again in a session of its own. Until the job is admitted
// that process has the terminal, so a bad call fails just as it would without --detach.
const (
	// detachedVariable tells the second process from the first.
	detachedVariable = "DBTBOX_DETACHED"
	// admittedFD is the second process's end of a pipe, on which it says that the job is admitted.
	admittedFD = 3
)

// startDetached returns when the second process has a job, or has ended without one.
func startDetached() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	admitted, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer admitted.Close()
	process := exec.Command(self, os.Args[1:]...)
	process.Env = append(os.Environ(), detachedVariable+"=1")
	process.Stdout, process.Stderr, process.ExtraFiles = os.Stdout, os.Stderr, []*os.File{theirs}
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = process.Start()
	theirs.Close()
	if err != nil {
		return fmt.Errorf("start the detached job: %w", err)
	}
	if _, err := admitted.Read(make([]byte, 1)); err == nil {
		return nil
	}
	if err = process.Wait(); process.ProcessState.ExitCode() > 0 {
		return exitStatus(process.ProcessState.ExitCode())
	}
	return err
}

// runDetached is the second process's run of the job. It keeps what a terminal would have shown.
func runDetached(cmd *cobra.Command, a *app, caller *runner.Caller, request runner.Request) error {
	var draft *outcome.Draft
	request.Admitted = func(id string) {
		var err error
		if draft, err = outcome.Begin(a.config.StateDir, id, a.config.Limits.Records); err != nil {
			a.log.Warn("only the job's record will be kept", "cause", err)
		}
		leaveTerminal(a.config.Format, id)
	}
	request.Progress = func(e runner.Event) {
		if draft != nil {
			draft.Log(e)
		}
	}
	result, err := caller.Run(cmd.Context(), request)
	switch {
	case err != nil:
		return err
	case draft != nil:
		return draft.Finish(result)
	}
	return report(cmd.OutOrStdout(), cmd.ErrOrStderr(), a.config.Format, result)
}

// leaveTerminal prints the job's id, and lets go of the first process and of whatever reads its output.
func leaveTerminal(format, id string) {
	// Nothing that fails here is a reason to stop the job, and there may be no one left to tell.
	if format == "json" {
		_ = printJSON(os.Stdout, &runner.Result{JobID: id, Status: runner.Queued, Warnings: []string{}})
	} else {
		fmt.Println(id)
	}
	if null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0); err == nil {
		defer null.Close()
		_ = unix.Dup2(int(null.Fd()), unix.Stdout)
		_ = unix.Dup2(int(null.Fd()), unix.Stderr)
	}
	admitted := os.NewFile(admittedFD, "admitted")
	defer admitted.Close()
	fmt.Fprintln(admitted)
}
