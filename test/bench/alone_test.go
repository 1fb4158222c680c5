package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/docker/go-units"

	"github.com/dbtbox/dbtbox/internal/synth"
)

func BenchmarkInitialize(b *testing.B) {
	c := generated(largeModels).checkOut(b, nil)
	starts := repeat(2**samples, 0, func(int) time.Duration {
		server := c.dbtbox()
		defer server.close()
		return server.started
	})
	figures.note("Process start to `initialize` answered, 2000 models", "%s", starts)
}

// BenchmarkGrowth shows how time and memory follow the project's size, and times the tools that
// answer from the manifest.
func BenchmarkGrowth(b *testing.B) {
	for _, models := range []int{largeModels / 10, largeModels} {
		c := generated(models).checkOut(b, nil)
		c.Env = append(c.Env, "DBTBOX_POOL_SIZE=1")
		server := c.dbtbox()
		cold := server.call("dbt_parse", nil, "model")
		compile := repeat(*samples, *gap, func(int) time.Duration { return server.compile("select") })
		edit := repeat(*samples, 2**gap, func(int) time.Duration { return server.compile(c.edit()) })
		time.Sleep(*gap)
		figures.note(c.name+": clean parse, compile, call after an edit", "%s, %s, %s", short(cold), short(compile.median()), short(edit.median()))
		figures.note(c.name+": memory of dbtbox, of a waiting container", "%.0f MB, %.0f MB", server.peakMB(), waitingMB(c))
		if models == largeModels {
			measureExploring(c, server)
		}
		server.close()
	}
}

// waitingMB asks the engine about the container of an idle server with a pool of one.
func waitingMB(c *checkout) float64 {
	c.b.Helper()
	usage, err := exec.Command("docker", "--host", c.Engine.DaemonHost(), "stats", "--no-stream", "--format", "{{.MemUsage}}", c.Containers()[0].ID).Output()
	c.Must(err)
	used, _, _ := strings.Cut(string(usage), " /")
	bytes, err := units.RAMInBytes(used)
	c.Must(err)
	return float64(bytes) / 1e6
}

func measureExploring(c *checkout, server *server) {
	leaf := synth.Leaf(c.models)
	for _, call := range []struct {
		tool      string
		arguments args
		want      string
	}{
		{"dbt_search", args{"query": "paid amount"}, "paid"},
		{"dbt_lineage", args{"node": c.model, "direction": "both"}, c.model},
		{"dbt_describe", args{"node": c.model, "offline": true}, c.model},
	} {
		sample := func(int) time.Duration { return server.call(call.tool, call.arguments, call.want) }
		sample(0)
		time.Sleep(*gap)
		figures.note(fmt.Sprintf("%s: `%s`, once parsed", c.name, call.tool), "%s", repeat(2**samples, 0, sample))
	}
	figures.note(c.name+": column lineage of a leaf, upstream", "%s", repeat(*samples, *gap, func(int) time.Duration {
		return server.call("dbt_lineage", args{"node": leaf, "column": "amount", "direction": "upstream"}, "amount")
	}))
	figures.note(c.name+": memory of dbtbox after those", "%.0f MB", server.peakMB())
}

// BenchmarkDiff shows that dbtbox's memory doesn't follow the size of the table that is compared.
func BenchmarkDiff(b *testing.B) {
	for _, rows := range []int{10_000, 1_000_000} {
		c := example.checkOut(b, nil)
		model := func(amount string) {
			c.Write("models/big.sql", fmt.Sprintf(
				"{{ config(materialized='table') }} select range as id, %s as amount, 'row ' || range as label from range(%d)", amount, rows))
		}
		model("range % 100")
		c.MustRun(c.Command("run", "--select", "big"))
		model("range % 100 + (range % 10 = 0)::int")
		server := c.dbtbox()
		diff := func(int) time.Duration {
			return server.call("dbt_diff", args{"models": "big", "key": "id"}, fmt.Sprint(rows/10))
		}
		diff(0)
		took := repeat(*samples, *gap, diff)
		figures.note(fmt.Sprintf("Diff of %d rows: time, memory of dbtbox", rows), "%s, %.0f MB", short(took.median()), server.peakMB())
		server.close()
	}
}
