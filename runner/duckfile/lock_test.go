package duckfile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachLoanHoldsDuckDBsLockUntilItCloses(t *testing.T) {
	f := newFixture(t)
	write(t, f.path, 0o644, files{"": header})
	want := func(when string, read, write bool) {
		t.Helper()
		if r, w := canLock(t, "read", f.path), canLock(t, "write", f.path); r != read || w != write {
			t.Errorf("%s: others can read = %v, write = %v", when, r, w)
		}
	}
	first, second := f.share(), f.share()
	must(t, first.Close())
	want("one of two shares closed", true, false)
	must(t, second.Close())
	want("both closed", true, true)

	loan := f.checkout()
	want("checked out", false, false)
	must(t, loan.Commit())
	want("committed", false, false)
	must(t, loan.Close())
	want("closed", true, true)
}

func TestBusyNamesTheProcessThatHoldsTheLock(t *testing.T) {
	for role, doing := range map[string]string{"write": "writing", "read": "reading"} {
		f := newFixture(t)
		write(t, f.path, 0o644, files{"": header})
		other := startPeer(t, role, f.path)
		lend := f.Share
		if role == "read" {
			lend = f.Checkout
		}
		_, err := lend(t.Context(), f.path, f.dst(), pollInterval)
		if !errors.Is(err, ErrBusy) {
			t.Errorf("error = %v, want ErrBusy", err)
		}
		wantError(t, err, fmt.Sprintf("process %d has it open for %s", other.pid, doing))
	}
}

func TestShareWaitsForAWriterAndSeesItsWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		write(t, f.path, 0o644, files{"": header + "old"})
		writer := f.checkout()
		if _, err := f.Share(t.Context(), f.path, f.dst(), time.Second); !errors.Is(err, ErrBusy) {
			t.Fatalf("error = %v, want ErrBusy", err)
		}
		time.AfterFunc(time.Second, func() {
			write(t, writer.dst, 0o666, files{"": header + "new"})
			must(t, errors.Join(writer.Commit(), writer.Close()))
		})
		wantFolder(t, f.keep(f.Share(t.Context(), f.path, f.dst(), time.Minute)).dst, files{"": header + "new"})
		synctest.Wait() // for the writer's Close to return
	})
}

func TestAWriterOutwaitsOurReadersAndAdmitsNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		write(t, f.path, 0o644, files{"": header})
		reader := f.share()
		time.AfterFunc(time.Second, func() {
			if _, err := f.Share(t.Context(), f.path, f.dst(), 0); !errors.Is(err, ErrBusy) {
				t.Errorf("a reader overtook a waiting writer: %v", err)
			}
			must(t, reader.Close())
		})
		f.checkout()
		synctest.Wait() // for the reader's Close to return
	})
}

func TestWaitingForATurnEndsWithTheContext(t *testing.T) {
	f := newFixture(t)
	f.checkout()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.Checkout(ctx, f.path, f.dst(), 0); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want context.Canceled", err)
	}
}

func TestWritersTakeTurnsFromBeforeTheFileExists(t *testing.T) {
	f := newFixture(t)
	const writers = 6
	done := make(chan error)
	for range writers {
		lender, dst := NewLender(t.TempDir(), f.lockDir), f.dst()
		go func() {
			loan, err := lender.Checkout(t.Context(), f.path, dst, 0)
			if err != nil {
				done <- err
				return
			}
			data := []byte(header)
			if loan.Exists() {
				data, err = os.ReadFile(dst)
			}
			done <- errors.Join(err, os.WriteFile(dst, append(data, 'x'), 0o666), loan.Commit(), loan.Close())
		}()
	}
	for range writers {
		must(t, <-done)
	}
	wantFolder(t, f.path, files{"": header + "xxxxxx"})
}
