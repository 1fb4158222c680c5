package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var (
	binary  string // the dbtbox under test
	image   string // the tag of its job image
	scratch string // lasts as long as the test binary
)

func TestMain(m *testing.M) {
	status, err := setUpAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		status = 1
	}
	os.Exit(status)
}

func setUpAndRun(m *testing.M) (status int, err error) {
	if scratch, err = os.MkdirTemp("", "dbtbox-e2e-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)

	// DBTBOX_TEST_BINARY tests one that is already built or installed.
	if binary = os.Getenv("DBTBOX_TEST_BINARY"); binary == "" {
		binary = filepath.Join(scratch, "dbtbox")
		if out, err := exec.Command("go", "build", "-race="+raceFlag, "-o", binary, "../../cmd/dbtbox").CombinedOutput(); err != nil {
			return 0, fmt.Errorf("build dbtbox: %w\n%s", err, out)
		}
	}
	var log bytes.Buffer
	build := exec.Command(binary, "image", "build")
	build.Stderr = &log
	tag, err := build.Output()
	if err != nil {
		return 0, fmt.Errorf("these tests need an engine and the job image; run `make setup`: %w\n%s", err, &log)
	}
	image = string(bytes.TrimSpace(tag))
	// The image of testcontainers' reaper can't always be pulled, and our containers end by themselves.
	if err := os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true"); err != nil {
		return 0, err
	}
	return m.Run(), nil
}
