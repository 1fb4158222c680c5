package duckfile

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestCommitLeavesExactlyWhatTheJobLeft(t *testing.T) {
	for name, tc := range map[string]struct{ before, after files }{
		"checkpointed":     {files{"": header + "old", ".wal": "old"}, files{"": header + "new"}},
		"WAL grew":         {files{"": header, ".wal": "old"}, files{"": header, ".wal": "old, new"}},
		"first WAL":        {files{"": header}, files{"": header, ".wal": "new"}},
		"new database":     {files{}, files{"": header, ".wal": "new"}},
		"orphaned WAL":     {files{".wal": "old"}, files{"": header}},
		"nothing was made": {files{}, files{}},
	} {
		for where, far := range map[string]bool{"near": false, "far": true} {
			t.Run(name+"/"+where, func(t *testing.T) {
				f := newFixture(t)
				if far {
					f.moveToAnotherFileSystem()
				}
				write(t, f.path, 0o640, tc.before)
				loan := f.checkout()
				if loan.Exists() {
					wantFolder(t, loan.dst, tc.before)
					if mode := stat(t, loan.dst).Mode & 0o777; mode != 0o666 {
						t.Errorf("the copy's mode is %o", mode)
					}
				}
				must(t, loan.clear())
				write(t, loan.dst, 0o666, tc.after)
				must(t, loan.Commit())
				must(t, loan.Close())
				wantFolder(t, f.path, tc.after)
			})
		}
	}
}

func TestCommitKeepsOwnerAndMode(t *testing.T) {
	uid, gid := os.Getuid(), os.Getgid()
	if uid == 0 {
		uid, gid = 1234, 5678
	}
	for name, mode := range map[string]os.FileMode{"existing": 0o640, "new": 0o644} {
		f := newFixture(t)
		owned := filepath.Dir(f.path)
		if name == "existing" {
			write(t, f.path, mode, files{"": header})
			owned = f.path
		}
		must(t, os.Chown(owned, uid, gid))
		loan := f.checkout()
		write(t, loan.dst, 0o777|os.ModeSetuid, files{"": header, ".wal": "wal"})
		must(t, loan.Commit())
		for _, path := range []string{f.path, f.path + ".wal"} {
			if s := stat(t, path); int(s.Uid) != uid || int(s.Gid) != gid || os.FileMode(s.Mode&0o7777) != mode {
				t.Errorf("%s %s: owner %d:%d, mode %o", name, path, s.Uid, s.Gid, s.Mode)
			}
		}
	}
}

func TestCommitRefusesWhatIsNotADatabase(t *testing.T) {
	secret := t.TempDir() + "/other.duckdb"
	write(t, secret, 0o600, files{"": header + "secret"})
	link := func(p string) error { return os.Symlink(secret, p) }
	for name, tc := range map[string]struct {
		suffix string
		plant  func(path string) error
		want   string
	}{
		"nothing":     {"", func(string) error { return nil }, "deleted its copy"},
		"script":      {"", func(p string) error { return os.WriteFile(p, []byte("#!/bin/sh\necho"), 0o644) }, "header"},
		"link":        {"", link, "is a link"},
		"link as WAL": {".wal", link, "is a link"},
		"FIFO as WAL": {".wal", func(p string) error { return unix.Mkfifo(p, 0o644) }, "not a regular file"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			original := files{"": header + "old", ".wal": "old"}
			write(t, f.path, 0o644, original)
			loan := f.checkout()
			write(t, loan.dst, 0o666, files{"": header + "new"})
			must(t, os.Remove(loan.dst+tc.suffix))
			must(t, tc.plant(loan.dst+tc.suffix))
			wantError(t, loan.Commit(), tc.want)
			must(t, loan.Close())
			wantFolder(t, f.path, original)
		})
	}
}

func TestCommitNeverOverwritesADatabaseThatAppearedMeanwhile(t *testing.T) {
	for want, before := range map[string]files{"created it": {}, "replaced": {"": header}} {
		f := newFixture(t)
		write(t, f.path, 0o644, before)
		loan := f.checkout()
		write(t, loan.dst, 0o666, files{"": header + "ours"})
		must(t, os.RemoveAll(f.path))
		theirs := files{"": header + "theirs", ".wal": "theirs"}
		write(t, f.path, 0o644, theirs)
		wantError(t, loan.Commit(), want)
		must(t, loan.Close())
		wantFolder(t, f.path, theirs)
	}
}

func TestCloseWithoutCommitDiscards(t *testing.T) {
	f := newFixture(t)
	write(t, f.path, 0o644, files{"": header})
	loan := f.checkout()
	write(t, loan.dst, 0o666, files{"": header + "new", ".wal": "new"})
	must(t, loan.Close())
	wantError(t, loan.Commit(), "not checked out")
	wantFolder(t, f.path, files{"": header})
	wantFolder(t, loan.dst, files{})
}

func TestCheckoutNamesAMissingFolder(t *testing.T) {
	f := newFixture(t)
	_, err := f.Checkout(t.Context(), filepath.Dir(f.path)+"/data/dev.duckdb", f.dst(), 0)
	wantError(t, err, "its folder is missing")
}

func TestStagingHasNoNameAndClearsAnEarlierLeftover(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("unnamed files are Linux's")
	}
	f := newFixture(t)
	leftover := (&staged{target: "dev.duckdb"}).tempName()
	write(t, filepath.Join(filepath.Dir(f.path), leftover), 0o600, files{"": "half"})
	s, err := newStaged(f.checkout().dir, "dev.duckdb")
	must(t, err)
	wantFolder(t, f.path, files{})
	must(t, s.Close())
}
