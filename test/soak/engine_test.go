package soak

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	moby "github.com/docker/docker/client"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// An engine is one that the test can take away from the server.
type engine struct {
	host        string       // the server's way to it
	api         *moby.Client // ours
	stop, start func()
}

// privateEngine starts a dockerd for this test alone. dir is removed with it, mounts and all.
func privateEngine(t *testing.T) (_ *engine, dir string) {
	t.Helper()
	script := exec.Command(harness.InRepository("images/setup/private.sh"), "docker")
	script.Stderr = os.Stderr
	orders, err := script.StdinPipe()
	harness.Must(t, err)
	out, err := script.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, script.Start())
	t.Cleanup(func() {
		orders.Close()
		harness.Must(t, script.Wait())
	})
	replies := bufio.NewScanner(out)
	if !replies.Scan() {
		t.Fatal("the private engine did not start")
	}
	host := replies.Text()
	order := func(word string) func() {
		return func() {
			if fmt.Fprintln(orders, word); !replies.Scan() {
				t.Errorf("the private engine did not %s", word)
			}
		}
	}
	return &engine{host: host, api: harness.ConnectEngine(t, host), stop: order("stop"), start: order("start")},
		filepath.Dir(strings.TrimPrefix(host, "unix://"))
}

// killContainer kills any one of the server's containers, at work or waiting, if one runs soon.
func (s *server) killContainer(t *testing.T) bool {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		for _, c := range s.Containers() {
			if c.State == container.StateRunning && s.Engine.ContainerKill(t.Context(), c.ID, "KILL") == nil {
				return true
			}
		}
	}
	return false
}
