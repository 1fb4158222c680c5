package owner

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func claim(t *testing.T, stateDir string) *Owner {
	t.Helper()
	o, err := Claim(stateDir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { o.Close() })
	return o
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestASweepRemovesOnlyWhatDeadOwnersLeft(t *testing.T) {
	state := t.TempDir()
	me, living, killed, closed := claim(t, state), claim(t, state), claim(t, state), claim(t, state)
	if err := os.WriteFile(filepath.Join(killed.Dir, "left"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	killed.lock.Close() // as the kernel does
	if err := closed.Close(); err != nil || exists(closed.Dir) {
		t.Errorf("Close left its folder: %v", err)
	}

	alive := map[*Owner]bool{me: true, living: true, killed: false, closed: false}
	for o, want := range alive {
		if me.Alive(o.ID) != want {
			t.Errorf("Alive is %v, want %v", !want, want)
		}
	}
	if err := me.Sweep(); err != nil {
		t.Fatal(err)
	}
	for o, want := range alive {
		if exists(o.Dir) != want {
			t.Errorf("the folder of an owner whose life is %v exists: %v", want, !want)
		}
	}
}

func TestAnIDThatIsNoOwnersCountsAsAlive(t *testing.T) {
	me := claim(t, t.TempDir())
	for _, id := range []string{"", "..", "../owners", "/"} {
		if !me.Alive(id) {
			t.Errorf("%q counts as dead, so what it labels would be removed", id)
		}
	}
}

func TestASweepSparesOwnersThatAreStarting(t *testing.T) {
	state := t.TempDir()
	me := claim(t, state)
	done := make(chan struct{})
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	defer close(done)
	sweeper.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				_ = me.Sweep() // it may race an owner's own removal
			}
		}
	})
	for range 200 {
		o := claim(t, state)
		if !exists(o.Dir) {
			t.Fatal("a new owner's folder was swept")
		}
		o.Close()
	}
}

func TestAnOwnersFolderIsPrivateAndItsRealmIsItsStateFolders(t *testing.T) {
	state := t.TempDir()
	a, b, other := claim(t, state), claim(t, state), claim(t, t.TempDir())
	if a.Realm != b.Realm || a.Realm == other.Realm || a.ID == b.ID {
		t.Errorf("got %+v, %+v and %+v", a, b, other)
	}
	if info, err := os.Stat(a.Dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v, %v", info, err)
	}
}
