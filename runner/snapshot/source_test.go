package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestAnUnchangedProjectIsTheSameSnapshotAndIsNotRead(t *testing.T) {
	src := newSource(t, layout{"models/a.sql": "select 1", "a.csv": "x"}, Rules{})
	later(src)
	plain, withData := take(t, src, false), take(t, src, true)
	src.disk.now = func() time.Time {
		t.Error("a file was read again")
		return time.Now()
	}
	if take(t, src, false) != plain || take(t, src, true) != withData || plain.Hash == withData.Hash {
		t.Error("want one snapshot with data and one without")
	}
}

func TestAnEditThatKeepsSizeAndMtimeIsSeen(t *testing.T) {
	src := newSource(t, layout{"models/a.yml": "a: 1"}, Rules{})
	later(src)
	before := take(t, src, false)
	p := filepath.Join(src.Root(), "models/a.yml")
	old, err := os.Stat(p)
	must(t, err)
	for now := old; now.ModTime().Equal(old.ModTime()); { // until the file system's clock ticks
		must(t, os.WriteFile(p, []byte("a: 2"), 0o600))
		now, err = os.Stat(p)
		must(t, err)
	}
	must(t, os.Chtimes(p, time.Time{}, old.ModTime()))
	after := take(t, src, false)
	if text(t, after, "models/a.yml") != "a: 2" || text(t, before, "models/a.yml") != "a: 1" || after.Hash == before.Hash {
		t.Error("want the edit in the second snapshot only")
	}
}

func TestAFreshFilesStampIsNotTrusted(t *testing.T) {
	src := newSource(t, layout{"models/a.sql": "select 1"}, Rules{})
	start := time.Now()
	src.disk.now = func() time.Time { return start.Add(-time.Second) }
	take(t, src, false)
	if len(src.stamps) != 0 {
		t.Errorf("trusted %v, though an edit in the same tick would keep it", src.stamps)
	}
}

func TestAFileIsReadUntilTwoReadsAgree(t *testing.T) {
	src := newSource(t, nil, Rules{})
	reads, lastEdit := 0, 3
	src.disk.now = func() time.Time { // called before each read
		if reads++; reads <= lastEdit {
			write(t, src.Root(), layout{projectFile: fmt.Sprint("name: v", reads)})
		}
		return time.Time{}
	}
	if got := take(t, src, false).Project.Name; got != "v3" {
		t.Errorf("got %s, want the last edit", got)
	}
	lastEdit = 1000
	if _, err := src.Capture(t.Context(), false); !errors.Is(err, ErrChanging) {
		t.Errorf("got %v, want ErrChanging", err)
	}
}

func TestASwapBetweenListingAndReadingLeaksNothing(t *testing.T) {
	for name, swap := range map[string]layout{
		"file for a link":   {"models/a.sql": "-> ../.env"},
		"file for a FIFO":   {"models/a.sql": fifo},
		"folder for a link": {"models": "-> ../outside"},
	} {
		t.Run(name, func(t *testing.T) {
			src := newSource(t, layout{"models/a.sql": "", ".env": marker, "../outside/a.sql": marker}, Rules{})
			c := src.newCapture(t.Context(), src.disk, nil)
			defer c.discard()
			must(t, c.addPath(search{scope: &scope{dir: src.Root()}, kinds: kindSQL}, "models"))
			if len(c.queue) != 1 {
				t.Fatalf("queued %v", c.queue)
			}
			for p := range swap {
				must(t, os.RemoveAll(filepath.Join(src.Root(), p)))
			}
			write(t, src.Root(), swap)
			must(t, c.readQueue())
			if len(c.files) != 0 {
				t.Errorf("captured %v", c.files)
			}
		})
	}
}

func TestLimitsAreRefusedBeforeAnyResourceIsRead(t *testing.T) {
	files := layout{"models/a.sql": "a", "models/b.sql": "b"}
	size := int64(len(minimal) + 2)
	take(t, newSource(t, files, Rules{MaxFiles: 3, MaxBytes: size}), false)

	for setting, rules := range map[string]Rules{"`limits.snapshot_files`": {MaxFiles: 2}, "`limits.snapshot_bytes`": {MaxBytes: size - 1}} {
		src, reads := newSource(t, files, rules), 0
		src.disk.now = func() time.Time { reads++; return time.Now().Add(time.Minute) }
		_, err := src.Capture(t.Context(), false)
		if !errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), setting) || reads != 1 {
			t.Errorf("after %d reads got %v, want %s", reads, err, setting)
		}
	}
}

func TestEndlessNestingIsRefused(t *testing.T) {
	src := newSource(t, layout{"models/" + strings.Repeat("a/", maxDepth) + "a.sql": ""}, Rules{})
	if _, err := src.Capture(t.Context(), false); !errors.Is(err, ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestCaptureStopsWhenCancelled(t *testing.T) {
	src := newSource(t, layout{"models/a.sql": ""}, Rules{})
	ctx, cancel := context.WithCancel(t.Context())
	src.disk.now = func() time.Time { cancel(); return time.Now() }
	if _, err := src.Capture(ctx, false); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestConcurrentCapturesSeeWholeFiles(t *testing.T) {
	version := func(n int) string { return strings.Repeat(fmt.Sprint(n%10), headSize+1) }
	src := newSource(t, layout{"models/a.sql": version(0)}, Rules{})
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 10 {
				snap, err := src.Capture(t.Context(), false)
				if errors.Is(err, ErrChanging) {
					continue
				}
				if err != nil {
					t.Error(err)
					return
				}
				got, err := snap.ReadFile("models/a.sql")
				if err != nil || len(got) == 0 || string(got) != version(int(got[0]-'0')) {
					t.Errorf("read %d bytes of no one version: %v", len(got), err)
				}
				snap.Release()
			}
		})
	}
	for n := range 20 {
		write(t, src.Root(), layout{"saving": version(n)})
		must(t, os.Rename(filepath.Join(src.Root(), "saving"), filepath.Join(src.Root(), "models/a.sql")))
	}
	wg.Wait()
}

func BenchmarkCapture(b *testing.B) {
	files := layout{}
	for i := range 4000 {
		files[fmt.Sprintf("models/area_%d/model_%d.sql", i%100, i)] = fmt.Sprint("select ", i, strings.Repeat(" ", 1000))
	}
	src := newSource(b, files, Rules{})
	later(src)
	run := func(name string, withData bool, before func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			take(b, src, withData)
			for b.Loop() {
				before()
				snap, err := src.Capture(b.Context(), withData)
				must(b, err)
				snap.Release()
			}
		})
	}
	run("unchanged", false, func() {})
	run("unchanged with data", true, func() {})
	edits := 0
	run("one edit", false, func() {
		edits++
		write(b, src.Root(), layout{"models/edited.sql": fmt.Sprint("select ", edits)})
	})
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			src.Close()
			snap, err := src.Capture(b.Context(), false)
			must(b, err)
			snap.Release()
		}
	})
}
