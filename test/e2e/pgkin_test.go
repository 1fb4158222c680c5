package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/dbtbox/dbtbox/sandbox/pgtest"
)

// onPgkin is onPostgres, by way of the connector.
func (p *project) onPgkin(profile string) *pgtest.DB {
	p.t.Helper()
	p.AddPgkin()
	db := p.onPostgres(profile)
	p.Write(filepath.Join(p.Home, ".dbt/profiles.yml"), fmt.Sprintf(`%s: {target: dev, outputs: {dev: {type: pgkin, host: localhost, port: %d,
  user: %s, dbname: %s, password: "{{ env_var('PG_PASSWORD') }}", schema: analytics, threads: 4, sslmode: require}}}`, profile, db.Port, db.User, db.Name))
	p.Env = append(p.Env, "DBTBOX_CONNECT=true")
	return db
}

func TestTheExampleThroughTheConnector(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	checkTheExampleOnPostgres(t, p, p.onPgkin("bikeshare"))
}

func TestNoJobOfAnAgentWritesThroughTheConnectorOrLearnsThePassword(t *testing.T) {
	t.Parallel()
	p := tiny(t, "", "select a from public.t")
	checkContainmentOnPostgres(t, p, p.onPgkin("tiny"), containment{
		deleting: "not a plain SELECT", testing: "read-only transaction",
		debugging: []string{"second container", "the warehouse's own each refused"},
	})
}

func TestAConnectorsQueryEndsWithItsJobAndItsLoginLasts(t *testing.T) {
	t.Parallel()
	p := tiny(t, "", "select 1")
	db := p.onPgkin("tiny")
	c := p.serve()
	backend := func() string {
		return c.call(t, "dbt_show", args{"sql": "select pg_backend_pid()"}).mustSucceed().field("rows")
	}
	first := backend()
	c.call(t, "dbt_show", args{"sql": "select nope"}).mustFail("dbt_error", "nope")
	c.call(t, "dbt_compile", args{"sql": "{{ run_query('select generate_series(1, 100001)') if execute }}"}).mustFail("dbt_error", "only 100000 rows fit")
	if again := backend(); again != first {
		t.Errorf("the backend was %s, and is %s", first, again)
	}

	// A connection that the server has dropped is replaced, unseen.
	const ours = "from pg_stat_activity where datname = current_database() and application_name = 'dbt'"
	db.Admin(t, "select pg_terminate_backend(pid, 5000) "+ours)
	backend()

	ctx, cancel := context.WithCancel(t.Context())
	go c.Call(ctx, "dbt_show", args{"sql": "select count(*) from generate_series(1, 1e6) a, generate_series(1, 1e6) b"}, nil) //nolint:errcheck // it is cancelled
	awaitQuery(t, db, "/* dbtbox 20")
	cancel()
	db.Await(t, "not exists (select "+ours+" and state = 'active')")

	p.mustKeepFromJobs(c, db.Password)
	p.Must(c.Close())
	p.MustHaveNothingLeft()
	db.Await(t, "not exists (select "+ours+")")
}

func TestRegisterAndDoctorExplainTheChoiceAndTryTheGuard(t *testing.T) {
	t.Parallel()
	p := tiny(t, "", "select 1")
	p.onPgkin("tiny")
	wantPhrases(t, p.CLI("doctor").Stdout, "with your own login", "ok       guard      dbtbox's check and the warehouse's own each refused")
	p.Env = append(p.Env, "DBTBOX_CONNECT=false")
	wantPhrases(t, p.CLI("register", "cursor").Stderr, "Agents can't query pgkin yet", "\nAdd --connect")
	wantPhrases(t, p.CLI("doctor").Stdout, "warning  connection Agents can't query pgkin yet", "Fix: Add --connect")
	p.Env = append(p.Env, "DBTBOX_READ_TARGET=raeder")
	wantPhrases(t, p.CLI("register", "cursor").Stderr, `no usable read_target "raeder"`)
	wantPhrases(t, p.CLI("doctor").Stdout, `no usable read_target "raeder"`, "Fix: Add that target")
}
