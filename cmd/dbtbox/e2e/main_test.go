package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var (
	binary  string // the dbtbox under test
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
		if out, err := exec.Command("go", "build", "-race="+raceFlag, "-o", binary, "..").CombinedOutput(); err != nil {
			return 0, fmt.Errorf("build dbtbox: %w\n%s", err, out)
		}
	}
	if out, err := exec.Command(binary, "image", "build").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("these tests need an engine and the job image; run `make setup`: %w\n%s", err, out)
	}
	return m.Run(), nil
}
