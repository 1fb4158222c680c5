//go:build kubernetes

package e2e

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/test/internal/harness"
	"github.com/dbtbox/dbtbox/test/internal/mcpclient"
)

const soakToken = "0123456789abcdef0123456789abcdef"

func TestClusterSoak(t *testing.T) {
	const clients, callsEach = 6, 8
	p := tiny(t, "", "select 0 as edit")
	p.onPostgres("tiny")
	namespace := p.ownNamespace("")
	p.Env = append(p.Env, "DBTBOX_TOKEN="+soakToken, "DBTBOX_POOL_SIZE=2", "DBTBOX_POOL_MAX_SIZE=2", "DBTBOX_POOL_IDLE=5s")
	service, url := p.ServeHTTP()

	var mu sync.Mutex
	outcomes := map[string]int{}
	call := func(c *mcpclient.Client, random *rand.Rand, edit int) string {
		n, patience := random.Uint32(), 5*time.Minute
		if random.IntN(8) == 0 {
			patience = time.Duration(random.IntN(3000)) * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		reply, err := c.Call(ctx, "dbt_show", args{"sql": fmt.Sprintf("select %d as n, {{ edit() }} as edit", n)}, nil)
		if err != nil {
			if ctx.Err() == nil || patience > time.Minute {
				t.Error(err)
			}
			return "cancelled"
		}
		r := decodeResult(t, reply.JSON, reply.Text)
		if right := r.field("rows") == fmt.Sprintf("[[%d,%d]]", n, edit); !right && (r.Error.Code != "unavailable" || !strings.Contains(r.Error.Hint, "Try again")) {
			t.Errorf("neither its own answer nor a clear error: %s", r.raw)
		}
		return r.Status
	}

	var goroutines []int
	for round, fault := range []func(){
		func() {},
		func() { harness.Kubectl(t, "", "delete", "pods", "--all", "--namespace", namespace, "--wait=false") },
		func() { harness.APIServer(t, "stop"); harness.APIServer(t, "start") },
		func() {},
	} {
		p.Write("macros/edit.sql", fmt.Sprintf("{%% macro edit() %%}%d{%% endmacro %%}", round))
		var all sync.WaitGroup
		for i := range clients {
			c, err := mcpclient.HTTP(t.Context(), url+"/mcp", soakToken, "")
			p.Must(err)
			all.Go(func() {
				defer c.Close()
				random := rand.New(rand.NewPCG(uint64(round), uint64(i)))
				for range callsEach {
					outcome := call(c, random, round)
					mu.Lock()
					outcomes[outcome]++
					mu.Unlock()
				}
			})
		}
		harness.Eventually(t, "jobs run", func() bool { return len(p.Pods()) > 3 })
		fault()
		all.Wait()
		harness.Eventually(t, "no pod is left", func() bool { return len(p.Pods()) == 0 })
		if round > 0 {
			harness.Poll(func() bool { return countGoroutines(t, url) <= goroutines[0]+4 })
		}
		goroutines = append(goroutines, countGoroutines(t, url))
	}
	t.Logf("outcomes %v; goroutines at rest %v", outcomes, goroutines)
	if outcomes["succeeded"] < 2*clients*callsEach || outcomes["failed"] == 0 || slices.Max(goroutines) > goroutines[0]+4 {
		t.Error("too few jobs succeeded, no fault was felt, or goroutines leak")
	}
	if open := slices.DeleteFunc(p.Records("list", "--limit", "1000"), func(r records.Record) bool { return !r.FinishedAt.IsZero() }); len(open) > 0 {
		t.Errorf("these have no final record: %+v\n%s", open, service.Log())
	}
}

func countGoroutines(t *testing.T, url string) int {
	t.Helper()
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(url + "/metrics")
	harness.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	harness.Must(t, err)
	n, err := strconv.Atoi(string(regexp.MustCompile(`(?m)^go_goroutines (\d+)`).FindSubmatch(text)[1]))
	harness.Must(t, err)
	return n
}
