package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/dbtbox/dbtbox/internal/synth"
	"github.com/dbtbox/dbtbox/sandbox/pgtest"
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
	b        *testing.B
	dir      string
	profiles string
	env      []string
	edits    int
}

// checkOut makes a copy on DuckDB, or on db if that is not nil.
func (s subject) checkOut(b *testing.B, db *pgtest.DB) *checkout {
	b.Helper()
	root := b.TempDir()
	c := &checkout{subject: s, b: b, dir: filepath.Join(root, "project")}
	if s.models > 0 {
		must(b, synth.Write(c.dir, s.models, "dev"))
	} else {
		must(b, os.CopyFS(c.dir, os.DirFS(filepath.Join(repository, "examples/bikeshare"))))
	}
	if c.profiles = c.dir; db != nil {
		c.profiles = root
		must(b, os.WriteFile(filepath.Join(root, "profiles.yml"), fmt.Appendf(nil,
			"%s: {target: dev, outputs: {dev: {type: postgres, host: %s, port: %d, user: %q, password: %q, dbname: %q, schema: analytics, threads: 4, sslmode: disable}}}",
			s.profile, db.Host, db.Port, db.User, db.Password, db.Name), 0o600))
	}
	c.env = []string{"DBT_PROFILES_DIR=" + c.profiles, "DBTBOX_STATE_DIR=" + filepath.Join(root, "state"), "DO_NOT_TRACK=1", "DBT_SEND_ANONYMOUS_USAGE_STATS=false"}
	return c
}

// command returns a program to run in the copy: dbtbox, or one that peers.sh installed.
func (c *checkout) command(program string, args ...string) *exec.Cmd {
	path := filepath.Join(repository, ".tools/peers", program, "bin", program)
	if program == "dbtbox" {
		path = filepath.Join(repository, "bin/dbtbox")
	}
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Env = c.dir, append(os.Environ(), c.env...)
	return cmd
}

func (c *checkout) run(program string, args ...string) {
	c.b.Helper()
	if out, err := c.command(program, args...).CombinedOutput(); err != nil {
		c.b.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
}

// build builds the subject's model, and gives other copies the same DuckDB file.
func (c *checkout) build(others ...*checkout) {
	c.b.Helper()
	c.run("dbtbox", "build", "--select", "resource_type:seed", "+"+c.model, "--exclude", "resource_type:test", "resource_type:unit_test")
	if database, err := os.ReadFile(filepath.Join(c.dir, c.profile+".duckdb")); err == nil {
		for _, other := range others {
			must(c.b, os.WriteFile(filepath.Join(other.dir, c.profile+".duckdb"), database, 0o644))
		}
	}
}

// edit changes the model, and returns text that its compiled SQL must now have.
func (c *checkout) edit() string {
	c.b.Helper()
	c.edits++
	mark := fmt.Sprintf("edit-%d-end", c.edits)
	sql, err := os.ReadFile(filepath.Join(c.dir, c.file))
	must(c.b, err)
	must(c.b, os.WriteFile(filepath.Join(c.dir, c.file), fmt.Appendf(sql, "\n-- %s\n", mark), 0o644))
	return mark
}

// query returns SQL that is new for each n, and text that only its answer has.
func (c *checkout) query(n int) (sql, answer string) {
	return fmt.Sprintf("select 7000000 + %d as n, count(*) as total from {{ ref('%s') }}", n, c.model), fmt.Sprint(7000000 + n)
}
