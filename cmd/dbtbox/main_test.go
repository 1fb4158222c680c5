package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/dbtbox/dbtbox/config"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"dbtbox": main}) }

// TestCommands runs testdata/script. A script has no engine unless it says `engine`.
func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("DBTBOX_ENGINE_HOST", "unix:///nonexistent/engine.sock")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "engine": useEngine, "keep": keep},
	})
}

// exits is exec for a program that must end with a status: exits 2 dbtbox nonsense.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the exit status is %d", status)
	}
}

// keep puts the last command's output in a variable: keep ID.
func keep(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// useEngine lets the rest of a script find the engine that its user has.
func useEngine(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Setenv("DBTBOX_ENGINE_HOST", "")
	ts.Setenv("DBTBOX_STATE_DIR", filepath.Join(ts.Getenv("WORK"), "state"))
	ts.Setenv("XDG_CONFIG_HOME", ts.Getenv("HOME"))
	ts.Setenv("HOME", config.Home())
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "DOCKER_") || name == "XDG_RUNTIME_DIR" || name == "DBTBOX_ENGINE_HOST" {
			ts.Setenv(name, value)
		}
	}
}
