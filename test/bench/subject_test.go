package bench

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/dbtbox/dbtbox/internal/synth"
	"github.com/dbtbox/dbtbox/sandbox/pgtest"
	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// A subject is a project that is measured.
type subject struct {
	name    string
	profile string
	models  int // of a generated project; 0 for the example
	model   string
	file    string // the model's
}

var example = subject{name: "example", profile: "bikeshare", model: "stg_rides", file: "models/staging/stg_rides.sql"}

func generated(models int) subject {
	return subject{name: fmt.Sprintf("%d models", models), profile: "synth", models: models, model: synth.Mid(models), file: synth.MidFile(models)}
}

// A checkout is one contestant's own copy of a subject.
type checkout struct {
	subject
	*harness.Project
	b     *testing.B
	edits int
}

// checkOut makes a copy on DuckDB, or on db if that is not nil.
func (s subject) checkOut(b *testing.B, db *pgtest.DB) *checkout {
	b.Helper()
	c := &checkout{subject: s, b: b}
	if s.models > 0 {
		c.Project = harness.NewProject(b, nil)
		c.Must(synth.Write(c.Dir, s.models, "dev"))
	} else {
		c.Project = harness.NewExample(b)
	}
	profiles := c.Dir
	if db != nil {
		profiles = c.Root
		c.Write("../profiles.yml", fmt.Sprintf(
			"%s: {target: dev, outputs: {dev: {type: postgres, host: %s, port: %d, user: %q, password: %q, dbname: %q, schema: analytics, threads: 4, sslmode: disable}}}",
			s.profile, db.Host, db.Port, db.User, db.Password, db.Name))
	}
	c.Env = []string{"DBT_PROFILES_DIR=" + profiles, "DO_NOT_TRACK=1", "DBT_SEND_ANONYMOUS_USAGE_STATS=false"}
	return c
}

// peer returns a program that peers.sh installed, to be run in the copy.
func (c *checkout) peer(program string, args ...string) *exec.Cmd {
	return c.Program(harness.InRepository(".tools/peers/"+program+"/bin/"+program), args...)
}

// build builds the subject's model, and gives other copies the same DuckDB file.
func (c *checkout) build(others ...*checkout) {
	c.b.Helper()
	c.MustRun(c.Command("build", "--select", "resource_type:seed", "+"+c.model, "--exclude", "resource_type:test", "resource_type:unit_test"))
	c.share(others...)
}

func (c *checkout) share(others ...*checkout) {
	c.b.Helper()
	if database, err := os.ReadFile(c.Path(c.profile + ".duckdb")); err == nil {
		for _, other := range others {
			other.Write(c.profile+".duckdb", string(database))
		}
	}
}

// edit changes the model, and returns text that its compiled SQL must now have.
func (c *checkout) edit() string {
	c.b.Helper()
	c.edits++
	mark := fmt.Sprintf("edit-%d-end", c.edits)
	c.Write(c.file, c.Read(c.file)+"\n-- "+mark+"\n")
	return mark
}

// query returns SQL that is new for each n, and text that only its answer has.
func (c *checkout) query(n int) (sql, answer string) {
	return fmt.Sprintf("select 7000000 + %d as n, count(*) as total from {{ ref('%s') }}", n, c.model), fmt.Sprint(7000000 + n)
}
