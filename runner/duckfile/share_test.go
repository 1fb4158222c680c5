package duckfile

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestSharePlacesTheDatabaseAndItsWAL(t *testing.T) {
	for name, tc := range map[string]struct {
		mode        os.FileMode
		far, linked bool
	}{
		"world-readable":      {mode: 0o644, linked: true},
		"private":             {mode: 0o600},
		"another file system": {mode: 0o644, far: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if tc.far {
				f.moveToAnotherFileSystem()
			}
			content := files{"": header, ".wal": "wal", ".wal.checkpoint": "later"}
			write(t, f.path, tc.mode, content)
			loan := f.share()
			wantFolder(t, loan.dst, content)
			placed := stat(t, loan.dst)
			if linked := sameFile(placed, stat(t, f.path)); linked != tc.linked || placed.Mode&unix.S_IROTH == 0 || !loan.Exists() {
				t.Errorf("linked = %v, mode = %o, exists = %v", linked, placed.Mode, loan.Exists())
			}
			wantError(t, loan.Commit(), "not checked out")
			must(t, loan.Close())
			wantFolder(t, loan.dst, files{})
			wantFolder(t, f.path, content)
		})
	}
}

func TestShareOfAMissingDatabasePlacesNothing(t *testing.T) {
	f := newFixture(t)
	for _, path := range []string{f.path, f.path + "/below/dev.duckdb"} {
		dst := f.dst()
		write(t, dst, 0o644, files{"": "stale", ".wal": "stale"})
		if f.keep(f.Share(t.Context(), path, dst, 0)).Exists() {
			t.Errorf("%s exists", path)
		}
		wantFolder(t, dst, files{})
		wantFolder(t, f.path, files{})
	}
}

func TestACopyIsReusedOnlyWhileItIsSurelyCurrent(t *testing.T) {
	f := newFixture(t)
	write(t, f.path, 0o600, files{"": header + "1", ".wal": "wal"})
	reused := func() bool { return sameFile(stat(t, f.share().dst), stat(t, f.share().dst)) }

	changed := time.Unix(stat(t, f.path).Ctim.Unix())
	f.mirror.Now = func() time.Time { return changed }
	if reused() {
		t.Error("reused the copy of a file that could change again within its timestamp")
	}
	f.mirror.Now = func() time.Time { return changed.Add(time.Hour) }
	if !reused() {
		t.Error("copied an unchanged file again")
	}

	earlier, before := f.share(), stat(t, f.path)
	for stat(t, f.path).Ctim == before.Ctim {
		write(t, f.path, 0o600, files{"": header + "2"})
		must(t, os.Chtimes(f.path, time.Time{}, time.Unix(before.Mtim.Unix())))
	}
	must(t, os.Remove(f.path+".wal"))
	wantFolder(t, f.share().dst, files{"": header + "2"})
	wantFolder(t, earlier.dst, files{"": header + "1", ".wal": "wal"})
	wantFolder(t, f.mirror.CopyPath(f.path), files{"": header + "2"})
}

func TestOnlyARealDatabaseIsLent(t *testing.T) {
	secret := t.TempDir() + "/dev.duckdb"
	write(t, secret, 0o644, files{"": header + "secret"})
	for name, tc := range map[string]struct {
		content files
		plant   func(path string) error
		want    string
	}{
		"text":        {files{"": "PASSWORD=hunter2"}, nil, "lacks DuckDB's header"},
		"empty":       {files{"": ""}, nil, "lacks DuckDB's header"},
		"link":        {nil, func(p string) error { return os.Symlink(secret, p) }, "is a link"},
		"FIFO":        {nil, func(p string) error { return unix.Mkfifo(p, 0o644) }, "not a regular file"},
		"link as WAL": {files{"": header}, func(p string) error { return os.Symlink(secret, p+".wal") }, "is a link"},
		"FIFO as WAL": {files{"": header}, func(p string) error { return unix.Mkfifo(p+".wal", 0o644) }, "not a regular file"},
		"linked folder": {nil, func(p string) error {
			_ = os.Remove(filepath.Dir(p))
			return os.Symlink(filepath.Dir(secret), filepath.Dir(p))
		}, "is a link or a file"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			write(t, f.path, 0o644, tc.content)
			if tc.plant != nil {
				must(t, tc.plant(f.path))
			}
			dst := f.dst()
			_, err := f.Share(t.Context(), f.path, dst, 0)
			wantError(t, err, tc.want)
			wantFolder(t, dst, files{})
			_, err = f.Checkout(t.Context(), f.path, dst, 0)
			wantError(t, err, tc.want)
			wantFolder(t, dst, files{})
		})
	}
}

func TestAFileSwappedInAfterOpeningIsNeitherLockedNorPlaced(t *testing.T) {
	f := newFixture(t)
	write(t, f.path, 0o644, files{"": header, ".other": "secret"})
	dir, err := openFolder(f.path)
	must(t, err)
	defer dir.Close()
	opened, err := openFile(dir, "dev.duckdb", os.O_RDONLY)
	must(t, err)
	defer opened.Close()
	must(t, os.Rename(f.path+".other", f.path))

	wantError(t, opened.lock(false), "being replaced")
	dst := f.dst()
	must(t, f.mirror.Show(t.Context(), opened.File, dst))
	wantFolder(t, dst, files{"": header})
}

func BenchmarkShare(b *testing.B) {
	for name, mode := range map[string]os.FileMode{"link": 0o644, "kept copy": 0o600} {
		b.Run(name, func(b *testing.B) {
			f := newFixture(b)
			f.mirror.Now = func() time.Time { return time.Now().Add(time.Hour) }
			write(b, f.path, mode, files{"": header + string(make([]byte, 8<<20))})
			dst := f.dst()
			for b.Loop() {
				loan, err := f.Share(b.Context(), f.path, dst, 0)
				must(b, err)
				must(b, loan.Close())
			}
		})
	}
}
