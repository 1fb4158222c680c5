package soak

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	moby "github.com/docker/docker/client"

	"github.com/dbtbox/dbtbox/runner/owner"
)

// An engine is one that the test can take away from the server.
type engine struct {
	host        string       // the server's way to it
	api         *moby.Client // ours
	stop, start func()
}

func connectEngine(t *testing.T, host string) *moby.Client {
	t.Helper()
	api, err := moby.NewClientWithOpts(moby.WithHost(host), moby.WithAPIVersionNegotiation())
	must(t, err)
	t.Cleanup(func() { api.Close() })
	return api
}

// privateEngine starts a dockerd for this test alone. dir is removed with it, mounts and all.
func privateEngine(t *testing.T) (_ *engine, dir string) {
	t.Helper()
	script := exec.Command("../../images/setup/private.sh", "docker")
	script.Stderr = os.Stderr
	orders, err := script.StdinPipe()
	must(t, err)
	out, err := script.StdoutPipe()
	must(t, err)
	must(t, script.Start())
	t.Cleanup(func() {
		orders.Close()
		must(t, script.Wait())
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
	return &engine{host: host, api: connectEngine(t, host), stop: order("stop"), start: order("start")},
		filepath.Dir(strings.TrimPrefix(host, "unix://"))
}

// containers returns the states of the server's containers, and of no others, by id.
func (s *server) containers(t *testing.T) map[string]string {
	t.Helper()
	found, err := s.engine.api.ContainerList(context.Background(), container.ListOptions{
		All: true, Filters: filters.NewArgs(filters.Arg("label", "dbtbox.realm="+owner.Realm(s.state))),
	})
	must(t, err)
	states := map[string]string{}
	for _, c := range found {
		states[c.ID] = c.State
	}
	return states
}

// killContainer kills any one of the server's containers, at work or waiting, if one runs soon.
func (s *server) killContainer(t *testing.T) bool {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		for id, state := range s.containers(t) {
			if state == container.StateRunning && s.engine.api.ContainerKill(t.Context(), id, "KILL") == nil {
				return true
			}
		}
	}
	return false
}
