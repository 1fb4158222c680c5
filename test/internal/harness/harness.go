// Package harness runs the dbtbox binary for the suites, as its users do: in a project, as an
// operator with a home and a state folder, on a real engine. It owns how things are built, started
// and ended, and must not know what a suite expects of them.
//
// A suite's TestMain calls [Run].
package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience is how long anything may take before a test gives up on it.
const patience = 2 * time.Minute

// scratch lasts as long as the suite.
var scratch string

// Run runs a suite, and returns its exit status.
func Run(m *testing.M) int {
	var err error
	if scratch, err = os.MkdirTemp("", "dbtbox-suite-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(scratch)
	return m.Run()
}

// InRepository returns the absolute form of a path in the checkout.
func InRepository(path string) string { return filepath.Join(repository, path) }

// Each suite runs in its own folder of test.
var repository, _ = filepath.Abs("../..")

// build builds the checkout's dbtbox as `make build` does, or with the race detector if the suite has it.
func build(binary string) error {
	cmd := exec.Command("go", "build", "-o", binary)
	cmd.Dir = InRepository("cmd/dbtbox")
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		cmd.Args = append(cmd.Args, "-race")
	} else {
		cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build dbtbox: %w\n%s", err, out)
	}
	return nil
}

type product struct{ binary, image string }

// underTest builds dbtbox and its job image, once. DBTBOX_TEST_BINARY names a dbtbox to take instead.
var underTest = sync.OnceValues(func() (product, error) {
	binary := os.Getenv("DBTBOX_TEST_BINARY")
	if binary == "" {
		binary = filepath.Join(scratch, "dbtbox")
		if err := build(binary); err != nil {
			return product{}, err
		}
	}
	var log bytes.Buffer
	cmd := exec.Command(binary, "image", "build")
	cmd.Stderr = &log
	tag, err := cmd.Output()
	if err != nil {
		return product{}, fmt.Errorf("this suite needs an engine and the job image; run `make setup`: %w\n%s", err, &log)
	}
	image := strings.TrimSpace(string(tag))
	return product{binary, image}, load(image)
})

// Image returns the tag of the job image of the dbtbox under test.
func Image(tb testing.TB) string {
	tb.Helper()
	dbtbox, err := underTest()
	Must(tb, err)
	return dbtbox.image
}

// Must ends the test if there is an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Poll waits for a state of the engine or of another process, which send us no signal. It reports
// whether the state came.
func Poll(holds func() bool) bool {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Eventually is [Poll] for a state without which the test can't go on.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	if !Poll(holds) {
		tb.Fatalf("gave up waiting until %s", what)
	}
}
