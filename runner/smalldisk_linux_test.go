package runner_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

const inNamespace = "DBTBOX_TEST_MOUNT_NAMESPACE"

// withOwnMounts runs a top-level test's body in a process with its own mounts, so that the body may
// mount without being root, and can leave no mount behind.
func withOwnMounts(t *testing.T, body func()) {
	t.Helper()
	if os.Getenv(inNamespace) != "" {
		body()
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	cmd.Env = append(os.Environ(), inNamespace+"=1", "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("in a mount namespace, which needs root or user namespaces: %v\n%s", err, out)
	}
}

// A smallDisk is a real file system that a test can fill.
type smallDisk struct {
	t      *testing.T
	filler string
}

func mountSmallDisk(t *testing.T, dir string) smallDisk {
	t.Helper()
	if err := errors.Join(os.MkdirAll(dir, 0o700), syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16m,mode=700")); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) }) // else the folder's removal fails
	return smallDisk{t, filepath.Join(dir, "filler")}
}

func (d smallDisk) fill() {
	d.t.Helper()
	if err := os.WriteFile(d.filler, make([]byte, 16<<20+1), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the disk ended with %v", err)
	}
}

func (d smallDisk) makeRoom() {
	d.t.Helper()
	if err := os.Remove(d.filler); err != nil {
		d.t.Fatal(err)
	}
}
