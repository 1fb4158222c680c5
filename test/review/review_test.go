package review

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/dbtbox/dbtbox/sandbox/pgtest"
	"github.com/dbtbox/dbtbox/test/internal/harness"
)

var (
	seeds  = flag.String("seeds", "0:4", "the edits of each project on each warehouse, as from:to")
	public = flag.String("public", "", "the folder that fetch.sh filled; without it, only the example is edited, on DuckDB")
)

func TestMain(m *testing.M) { os.Exit(harness.Run(m)) }

// A plan tells the proof what to do.
type plan struct {
	Project  string         `json:"project"`
	Public   string         `json:"public"`
	Root     string         `json:"root"`
	Dir      string         `json:"dir"`
	Postgres map[string]any `json:"postgres"` // a login, or nil for DuckDB
	From     int            `json:"from"`
	To       int            `json:"to"`
}

// An outcome is the proof's judgement of one review.
type outcome struct {
	Seed         int
	Edit, Patch  string
	Real, Builds string // the right verdict, and what dbt did
	Verdict      string
	Unchecked    bool
	Diffs        int
	Faults       []struct{ Kind, Detail string }
}

func TestReviewAgreesWithRealBuilds(t *testing.T) {
	var from, to int
	if _, err := fmt.Sscanf(*seeds, "%d:%d", &from, &to); err != nil || from >= to {
		t.Fatalf("-seeds is %q; want from:to, such as 17:18 for one edit", *seeds)
	}
	projects, warehouses := []string{"example"}, []string{"DuckDB"}
	if *public != "" {
		projects = []string{"jaffle-shop", "jaffle_shop_duckdb", "example"} // the slowest first
		warehouses = append(warehouses, "Postgres")
	}
	var all figures
	t.Cleanup(func() { all.report(t) })
	for _, project := range projects {
		for _, warehouse := range warehouses {
			t.Run(project+"/"+warehouse, func(t *testing.T) {
				row := all.add(project, warehouse)
				t.Parallel()
				work := plan{Project: project, Public: *public, From: from, To: to}
				if warehouse == "Postgres" {
					db := pgtest.New(t)
					db.Admin(t, "ALTER ROLE "+db.User+" CREATEDB")
					work.Postgres = map[string]any{"host": db.Host, "port": db.Port, "user": db.User, "password": db.Password, "dbname": db.Name}
				}
				prove(t, work, row)
			})
		}
	}
}

// prove has dbtbox review each edit that the proof makes.
func prove(t *testing.T, work plan, row *row) {
	p := harness.NewProject(t, nil)
	p.Env = []string{"DBT_PROFILES_DIR=" + p.Root, "DO_NOT_TRACK=1", "DBTBOX_POOL_SIZE=1"}
	work.Root, work.Dir = p.Root, p.Dir

	python := p.Program(harness.InRepository(".tools/venv/bin/python"), "-m", "proof")
	python.Dir = harness.InRepository("test/review")
	stdin, err := python.StdinPipe()
	p.Must(err)
	stdout, itsStdout, err := os.Pipe() // the command's own would close before its last line is read
	p.Must(err)
	defer stdout.Close()
	python.Stdout = itsStdout
	harness.Start(t, python)
	itsStdout.Close()
	send, receive := json.NewEncoder(stdin), json.NewDecoder(stdout)
	p.Must(send.Encode(work))

	servers := map[string]*harness.Server{}
	for range work.To - work.From {
		var call struct {
			Setting   string
			Arguments map[string]any
		}
		p.Must(receive.Decode(&call))
		if servers[call.Setting] == nil {
			server := p.Command()
			server.Env = append(server.Env, call.Setting)
			servers[call.Setting] = harness.Serve(t, server)
		}
		reply, err := servers[call.Setting].Call(t.Context(), "dbt_review", call.Arguments, nil)
		p.Must(err)
		p.Must(send.Encode(json.RawMessage(reply.JSON)))

		var o outcome
		p.Must(receive.Decode(&o))
		row.count(o)
		t.Logf("%d, %s: %s, reviewed as %s in %.1f s", o.Seed, o.Edit, o.Real, o.Verdict, reply.Took.Seconds())
		story := fmt.Sprintf("To run it alone: make test-review RUN=%s/%s EDITS=%d:%d\n%s\ndbt: %s\ndbtbox %s, %v: %s",
			row.project, row.warehouse, o.Seed, o.Seed+1, o.Patch, o.Builds, call.Setting, call.Arguments, reply.JSON)
		switch {
		case len(o.Faults) > 0:
			t.Errorf("edit %d: %v\n%s", o.Seed, o.Faults, story)
		case o.Verdict == "unknown":
			t.Logf("edit %d is unknown.\n%s", o.Seed, story)
		}
	}
}
