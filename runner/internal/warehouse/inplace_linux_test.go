package warehouse

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
)

func TestOnlyALockThatWeCanSeeIsAWitness(t *testing.T) {
	folders := box.Folders{Writable: t.TempDir()}
	spill := filepath.Join(folders.Writable, grant.SpillFolder)
	madeErr := os.Mkdir(spill, 0o700)
	f, err := os.Create(filepath.Join(spill, witnessFile))
	if err := errors.Join(madeErr, err); err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if _, seen := witness(folders); seen {
		t.Error("a file with no lock passed")
	}
	err = unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	if user, seen := witness(folders); err != nil || !seen || int(user) != os.Geteuid() {
		t.Errorf("user %d, seen %v: %v", user, seen, err)
	}
}
