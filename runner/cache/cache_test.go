package cache

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, maxBytes int64) *Cache {
	t.Helper()
	c, err := Open(dir, maxBytes)
	must(t, err)
	return c
}

func put(t *testing.T, c *Cache, key, payload string) {
	t.Helper()
	must(t, c.Put(key, strings.NewReader(payload)))
}

func wantHit(t *testing.T, c *Cache, key, want string) {
	t.Helper()
	if got, ok := c.Get(key); !ok || string(got) != want {
		t.Errorf("Get(%.20q) = %.20q, %v; want %.20q", key, got, ok, want)
	}
}

func wantMiss(t *testing.T, c *Cache, key string) {
	t.Helper()
	if got, ok := c.Get(key); ok {
		t.Errorf("Get(%q) = %.20q, want a miss", key, got)
	}
}

func wantFiles(t *testing.T, dir string, want int) {
	t.Helper()
	if got, err := os.ReadDir(dir); err != nil || len(got) != want {
		t.Errorf("%s holds %v (%v), want %d files", dir, got, err, want)
	}
}

func TestAnyKeyIsStoredReplacedAndDeleted(t *testing.T) {
	c := open(t, t.TempDir(), 1<<20)
	for _, key := range []string{"", "../../x", "a\x00b", strings.Repeat("é", 5000)} {
		wantMiss(t, c, key)
		for _, payload := range []string{"one", "one", "", "two"} {
			put(t, c, key, payload)
			wantHit(t, c, key, payload)
		}
		c.Delete(key)
		wantMiss(t, c, key)
	}
	wantFiles(t, c.entries(), 0)
}

func TestLinkGivesAReadOnlyPayloadThatOutlivesItsEntry(t *testing.T) {
	c, dst := open(t, t.TempDir(), 100), t.TempDir()+"/out"
	for _, payload := range []string{"first", "second"} {
		put(t, c, "k", payload)
		if !c.Link("k", dst) || c.Link("absent", dst) {
			t.Fatal("Link mistook a hit for a miss, or the reverse")
		}
		put(t, c, "k", "later")
		got, err := os.ReadFile(dst)
		must(t, err)
		info, err := os.Lstat(dst)
		must(t, err)
		if string(got) != payload || info.Mode() != 0o444 {
			t.Errorf("linked %q with mode %v", got, info.Mode())
		}
	}
}

func TestADamagedEntryIsAMissAndIsRemoved(t *testing.T) {
	for _, damaged := range []string{"paylaod", "pay", "", "payload and more"} {
		for name, read := range map[string]func(*Cache) bool{
			"Get":  func(c *Cache) bool { _, ok := c.Get("k"); return ok },
			"Link": func(c *Cache) bool { return c.Link("k", t.TempDir()+"/out") },
		} {
			c := open(t, t.TempDir(), 100)
			put(t, c, "k", "payload")
			must(t, os.Chmod(c.entry(keyName("k")), 0o600))
			must(t, os.WriteFile(c.entry(keyName("k")), []byte(damaged), 0o600))
			if read(c) {
				t.Errorf("%s accepted %q", name, damaged)
			}
			wantFiles(t, c.entries(), 0)
		}
	}
}

func TestAnUnfinishedWriteChangesNothing(t *testing.T) {
	c := open(t, t.TempDir(), 10)
	put(t, c, "k", "old")
	if c.Put("k", io.MultiReader(strings.NewReader("new"), iotest.ErrReader(io.ErrUnexpectedEOF))) == nil {
		t.Error("Put hid its reader's error")
	}
	w, err := c.Create("k")
	must(t, err)
	_, err = w.Write([]byte("new"))
	must(t, err)
	wantHit(t, c, "k", "old")
	_, _ = w.Write([]byte("past the limit"))
	if err := w.Commit(); !errors.Is(err, ErrTooLarge) {
		t.Errorf("Commit = %v, want ErrTooLarge", err)
	}
	must(t, w.Close())
	wantHit(t, c, "k", "old")
	wantFiles(t, c.drafts(), 0)
}

func TestTheLeastRecentlyUsedGoesFirst(t *testing.T) {
	c, payload := open(t, t.TempDir(), 100), strings.Repeat("x", 30)
	for _, key := range []string{"a", "b", "c"} {
		put(t, c, key, payload)
	}
	wantHit(t, c, "a", payload)
	put(t, c, "d", payload)
	wantMiss(t, c, "b")
	for _, key := range []string{"a", "c", "d"} {
		wantHit(t, c, key, payload)
	}
	wantFiles(t, c.entries(), 6)
}

func TestTheCacheSurvivesLosingItsFolder(t *testing.T) {
	c := open(t, t.TempDir(), 100)
	must(t, os.RemoveAll(c.dir))
	put(t, c, "k", "v")
	wantHit(t, c, "k", "v")
}

// peer makes a command that runs the calling test again with CACHE_DIR set.
func peer(t *testing.T, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "CACHE_DIR="+dir, "GORACE=atexit_sleep_ms=0")
	return cmd
}

func TestOnlyADeadWritersDraftIsSwept(t *testing.T) {
	if dir := os.Getenv("CACHE_DIR"); dir != "" {
		w, err := open(t, dir, 100).Create("k")
		must(t, err)
		defer w.Close()
		fmt.Println("writing")
		_, _ = io.Copy(w, os.Stdin)
		return
	}
	dir := t.TempDir()
	c, cmd := open(t, dir, 100), peer(t, dir)
	_, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)

	put(t, c, "other", "v")
	wantFiles(t, c.drafts(), 1)
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	put(t, c, "other", "v")
	wantFiles(t, c.drafts(), 0)
	wantMiss(t, c, "k")
}

func TestProcessesSeeWholePayloadsAndKeepTheLimit(t *testing.T) {
	const limit = 20_000
	if dir := os.Getenv("CACHE_DIR"); dir != "" {
		seed, err := strconv.ParseUint(os.Getenv("CACHE_SEED"), 10, 64)
		must(t, err)
		c, random := open(t, dir, limit), rand.New(rand.NewPCG(seed, 0))
		for range 200 {
			key := string(rune('a' + random.IntN(20)))
			put(t, c, key, strings.Repeat(key, random.IntN(4000))+".")
			key = string(rune('a' + random.IntN(20)))
			if got, ok := c.Get(key); ok && strings.TrimLeft(string(got), key) != "." {
				t.Fatalf("Get(%q) = %q", key, got)
			}
		}
		return
	}
	dir, done := t.TempDir(), make(chan string)
	for seed := range 3 {
		cmd := peer(t, dir)
		cmd.Env = append(cmd.Env, "CACHE_SEED="+strconv.Itoa(seed))
		go func() {
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
			done <- ""
		}()
	}
	for range 3 {
		<-done
	}
	payloads, err := filepath.Glob(open(t, dir, limit).entry("*.*"))
	must(t, err)
	var used int64
	for _, path := range payloads {
		info, err := os.Stat(path)
		must(t, err)
		used += info.Size()
	}
	if used == 0 || used > limit {
		t.Errorf("the cache holds %d bytes, with a limit of %d", used, limit)
	}
}

func BenchmarkCache(b *testing.B) {
	c, dst, small := open(b, b.TempDir(), 1<<30), b.TempDir()+"/out", make([]byte, 4096)
	must(b, c.Put("large", bytes.NewReader(make([]byte, 30<<20))))
	for _, op := range []struct {
		name string
		run  func() bool
	}{
		{"Put 4 KiB", func() bool { return c.Put("small", bytes.NewReader(small)) == nil }},
		{"Get 4 KiB", func() bool { _, ok := c.Get("small"); return ok }},
		{"Link 30 MiB", func() bool { return c.Link("large", dst) }},
	} {
		b.Run(op.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if !op.run() {
					b.Fatal("failed")
				}
			}
		})
	}
}
