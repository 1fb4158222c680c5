package duckfile

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

const jobUser = 65534

func newInPlace(t *testing.T, content files) fixture {
	f := newFixture(t)
	f.InPlace = func(int64) (uint32, bool) { return jobUser, true }
	write(t, f.path, 0o640, content)
	return f
}

func wantAsItWas(t *testing.T, path string) {
	t.Helper()
	if names, err := unix.Listxattr(path, nil); err != nil || names > 0 || stat(t, path).Mode&0o777 != 0o640 {
		t.Errorf("the mode is %o, with %d bytes of attributes' names: %v", stat(t, path).Mode&0o777, names, err)
	}
}

func TestALoanInPlaceIsTheFileItselfUnderTheJobsLock(t *testing.T) {
	f := newInPlace(t, files{"": header})
	before := stat(t, f.path)
	loan := f.checkout()
	if !sameFile(before, stat(t, loan.dst)) || stat(t, f.path).Mode&0o007 != 0 {
		t.Fatalf("the job has a copy, or everyone has the file: mode %o", stat(t, f.path).Mode)
	}
	job := startPeer(t, "write", loan.dst)
	if !job.locked || canLock(t, "read", f.path) {
		t.Error("the job's lock is refused, or keeps nobody out")
	}
	if _, err := f.Share(t.Context(), f.path, f.dst(), 0); !errors.Is(err, ErrBusy) {
		t.Errorf("a reader got %v", err)
	}
	must(t, os.WriteFile(loan.dst, []byte(header+"new"), 0))
	job.stop()
	must(t, errors.Join(loan.Commit(), loan.Close()))
	wantFolder(t, f.path, files{"": header + "new"})
	wantAsItWas(t, f.path)
	if !sameFile(before, stat(t, f.path)) {
		t.Error("the file was replaced")
	}
}

func TestWhatAJobLeavesBesideALoanInPlaceIsCommitted(t *testing.T) {
	for name, tc := range map[string]struct {
		remove bool
		left   files
	}{
		"a WAL":        {false, files{"": header, ".wal": "log"}},
		"another file": {true, files{"": header + "other"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newInPlace(t, files{"": header})
			loan := f.checkout()
			if tc.remove {
				must(t, os.Remove(loan.dst))
			}
			for suffix, content := range tc.left {
				must(t, os.WriteFile(loan.dst+suffix, []byte(content), 0o600))
			}
			must(t, errors.Join(loan.Commit(), loan.Close()))
			wantFolder(t, f.path, tc.left)
			wantAsItWas(t, f.path)
		})
	}
}

func TestADatabaseIsCopiedWhereItCantBeLentInPlace(t *testing.T) {
	for name, change := range map[string]func(fixture){
		"it has a WAL": func(f fixture) { write(t, f.path, 0o640, files{".wal": "log"}) },
		"it has an access list": func(f fixture) {
			file, err := os.Open(f.path)
			must(t, err)
			must(t, errors.Join(admit(file, 1234), unix.Removexattr(f.path, lentAttribute), file.Close()))
		},
		"it is not agreed to": func(f fixture) { f.InPlace = func(int64) (uint32, bool) { return 0, false } },
	} {
		f := newInPlace(t, files{"": header})
		change(f)
		if loan := f.checkout(); sameFile(stat(t, f.path), stat(t, loan.dst)) || canLock(t, "read", f.path) {
			t.Errorf("%s, and the job has the file itself, or it is not locked", name)
		}
	}
}

func TestTheNextLoanTakesBackWhatAKilledOneGave(t *testing.T) {
	f := newInPlace(t, files{"": header})
	file, err := os.Open(f.path)
	must(t, err)
	must(t, errors.Join(admit(file, jobUser), file.Close()))
	must(t, f.share().Close())
	wantAsItWas(t, f.path)

	must(t, f.checkout().Close()) // with no commit
	wantAsItWas(t, f.path)
}

func TestALoanInPlaceSaysIfItsFileWasReplacedMeanwhile(t *testing.T) {
	f := newInPlace(t, files{"": header})
	loan := f.checkout()
	must(t, os.Remove(f.path))
	wantError(t, loan.Commit(), "replaced or removed")
}
