package soak

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// fillDisk fills the file system of a server's state folder under a running job, and empties it
// again. The engine has to see that mount, which is why this needs root.
func fillDisk(t *testing.T, engine *engine, dir string) {
	p := harness.NewProject(t, nil)
	p.State = filepath.Join(dir, "state")
	p.Must(os.Mkdir(p.State, 0o700))
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "tmpfs", p.State).CombinedOutput(); err != nil {
		t.Fatalf("mount: %v\n%s", err, out)
	}
	s, book := startServer(t, p, engine, 0), newLedger(t)
	c := s.connect(t, 0)

	begun, replied := make(chan struct{}, 100), make(chan reply, 1)
	caught := call{kind: showKind, number: 1, onProgress: func() { begun <- struct{}{} }}
	go func() { replied <- c.do(t.Context(), caught) }()
	select {
	case <-begun:
	case got := <-replied:
		t.Fatalf("no progress: %v", got)
	}
	filler := filepath.Join(p.State, "filler")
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

	p.Must(os.Remove(filler))
	if !harness.Poll(func() bool { return len(s.allRecords()) == book.calls }) {
		t.Error("the idle server did not record the jobs of the full disk")
	}
	book.mustBeRight(c.do(t.Context(), call{kind: showKind, number: 3}))
	c.Close()
	s.awaitRest(t, nil)
	book.audit(s)
}
