package remote

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type duplex struct {
	io.Reader
	io.Writer
}

// realKeeper runs the job image's keeper on this machine.
func realKeeper(t *testing.T) *Keeper {
	cmd := exec.Command("python3", "-B", "-c", "import sys; from dbtbox_worker.pod.files import Keeper; Keeper(sys.stdin.buffer, sys.stdout.buffer).serve()")
	cmd.Dir = "../../images/worker"
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		stdin.Close()
		stdout.Close()
		_ = cmd.Wait() // some tests make it fail
	})
	return NewKeeper(duplex{stdout, stdin})
}

func openRoot(t *testing.T) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	t.Cleanup(func() { root.Close() })
	return root
}

func TestOnlyRegularFilesComeBackAsTheyWent(t *testing.T) {
	k, dir, outside := realKeeper(t), t.TempDir(), t.TempDir()
	long := strings.Repeat("0123456789", 20_000)
	must(t, k.Create(dir+"/a/b/long", time.Unix(7, 9000), strings.NewReader(long)))
	must(t, k.Create(dir+"/gone/soon", time.Now(), strings.NewReader("")))
	must(t, k.Create(outside+"/secret", time.Now(), strings.NewReader("x")))
	k.Remove(dir + "/gone/soon")
	k.MakeWritable(dir + "/open")
	must(t, k.Sync())
	if info, err := os.Stat(dir + "/a/b/long"); err != nil || !info.ModTime().Equal(time.Unix(7, 9000)) || info.Mode() != 0o444 {
		t.Errorf("got %v, %v", info, err)
	}
	if _, err := os.Stat(dir + "/gone"); err == nil {
		t.Error("an emptied folder stays")
	}

	must(t, errors.Join(os.Symlink(outside, dir+"/open/folder"), os.Symlink(outside+"/secret", dir+"/open/file"), syscall.Mkfifo(dir+"/open/fifo", 0o666)))
	into := openRoot(t)
	must(t, k.Collect(dir, into, Bounds{Files: 1, Bytes: int64(len(long))}))
	if data, _ := into.ReadFile("a/b/long"); string(data) != long {
		t.Errorf("got %d bytes", len(data))
	}
	if _, err := into.Lstat("open"); err == nil {
		t.Error("a link or a FIFO was collected")
	}
}

func TestACollectionStopsAtItsBounds(t *testing.T) {
	dir := t.TempDir()
	must(t, errors.Join(os.WriteFile(dir+"/a", []byte("12"), 0o644), os.WriteFile(dir+"/b", []byte("34"), 0o644)))
	for _, bounds := range []Bounds{{Files: 1, Bytes: 4}, {Files: 2, Bytes: 3}} {
		if err := realKeeper(t).Collect(dir, openRoot(t), bounds); !errors.Is(err, ErrTooMuch) {
			t.Errorf("%+v: got %v", bounds, err)
		}
	}
}

func TestAFailedChangeIsNeverPassedOver(t *testing.T) {
	k, dir := realKeeper(t), t.TempDir()
	broken := errors.New("broken")
	if err := k.Create(dir+"/a", time.Now(), iotest.ErrReader(broken)); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	k.Remove(dir + "/never made")
	if err := k.Sync(); !errors.Is(err, ErrLost) {
		t.Errorf("got %v", err)
	}
}

func TestAKeeperReachesOnlyWhatListens(t *testing.T) {
	k := realKeeper(t)
	open, err := k.Listen("127.0.0.1")
	must(t, err)
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	closed.Close()
	for address, want := range map[string]bool{open: true, closed.Addr().String(): false} {
		if got, err := k.Reaches(address); got != want || err != nil {
			t.Errorf("%s: got %v, %v", address, got, err)
		}
	}
}

func FuzzCollectWritesOnlyInItsFolder(f *testing.F) {
	for _, name := range []string{"a/b", "../out", "/out", "a/../../out", ".", "\x00"} {
		var records bytes.Buffer
		k := NewKeeper(&records)
		_ = k.Create(name, time.Now(), strings.NewReader("data"))
		k.send(kindDone, nil)
		_ = k.out.Flush()
		f.Add(records.Bytes())
	}
	f.Add([]byte{byte(kindCreate), 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, records []byte) {
		top := t.TempDir()
		must(t, os.Mkdir(top+"/in", 0o755))
		into, err := os.OpenRoot(top + "/in")
		must(t, err)
		defer into.Close()
		_ = NewKeeper(duplex{bytes.NewReader(records), io.Discard}).Collect("/out", into, Bounds{Files: 4, Bytes: 1 << 10})
		if all, _ := filepath.Glob(top + "/*"); len(all) != 1 {
			t.Errorf("wrote %q", all)
		}
	})
}
