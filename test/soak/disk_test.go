package soak

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// fillDisk fills the file system of a server's state folder under a running job, and empties it
// again. The engine has to see that mount, which is why this needs root.
func fillDisk(t *testing.T, binary string, engine *engine, dir string) {
	state := filepath.Join(dir, "state")
	must(t, os.Mkdir(state, 0o700))
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "tmpfs", state).CombinedOutput(); err != nil {
		t.Fatalf("mount: %v\n%s", err, out)
	}
	s, book := startServer(t, binary, engine, state, 0), newLedger(t)
	c := s.connect(t, 0)

	caught := call{kind: showKind, number: 1}
	begun, replied := make(chan struct{}, 100), make(chan reply, 1)
	c.onProgress.Store(caught.marker(), func() { begun <- struct{}{} })
	go func() { replied <- c.do(t.Context(), caught) }()
	select {
	case <-begun:
	case got := <-replied:
		t.Fatalf("no progress: %v", got)
	}
	filler := filepath.Join(state, "filler")
	if err := os.WriteFile(filler, make([]byte, 32<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk ended with %v", err)
	}

	// A job that had already written all that it needs may finish.
	if got := <-replied; got.blames("disk") {
		book.enter(got, "failed by the disk")
	} else {
		book.mustBeRight(got)
	}
	for _, kind := range []*kind{showKind, lsKind} {
		got := c.do(t.Context(), call{kind: kind, number: 2})
		if !got.blames("disk") {
			t.Errorf("on a full disk: %v", got)
		}
		book.enter(got, "failed by the disk")
	}

	must(t, os.Remove(filler))
	if !eventually(func() bool { return len(s.records(t)) == book.calls }) {
		t.Error("the idle server did not record the jobs of the full disk")
	}
	book.mustBeRight(c.do(t.Context(), call{kind: showKind, number: 3}))
	c.close()
	s.awaitRest(t, nil)
	book.audit(s)
}
