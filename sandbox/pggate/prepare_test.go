package pggate_test

import (
	"context"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/sandbox/pggate"
	"github.com/dbtbox/dbtbox/sandbox/pgtest"
)

func TestPrepareLogsInAndReadsTheCatalogueForTheFirstClient(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, "create function f() returns int volatile return 1")
	g := gateway(t, owner(db), pggate.Policy{})
	g.Prepare(t.Context())

	// Neither could be done now with the same result.
	db.Exec(t, "alter function f stable")
	db.Admin(t, "alter role "+db.User+" nologin")
	g.Prepare(t.Context())
	conn := open(t, g)
	wantRow(t, conn, "select 1", "1")
	wantError(t, conn, "select f()", "25006", "is volatile (if it changes nothing, declare it STABLE, which for a dbt function is the config `volatility: stable`")
	wantFault(t, g, nil)
}

func TestPrepareLeavesItsFailureToTheFirstClient(t *testing.T) {
	db := pgtest.New(t)
	db.Admin(t, "alter role "+db.User+" nologin")
	g := gateway(t, owner(db), pggate.Policy{})
	g.Prepare(t.Context())
	wantFault(t, g, nil) // the job may never connect

	db.Admin(t, "alter role "+db.User+" login")
	if _, err := dial(t.Context(), g); err == nil || !strings.Contains(err.Error(), "turned dbtbox's login away") {
		t.Errorf("the first client got %v", err)
	}
	wantFault(t, g, pggate.ErrUnavailable)
	wantRow(t, open(t, g), "select 1", "1")
}

func TestPrepareEndsWithItsJob(t *testing.T) {
	db := pgtest.New(t)
	db.Admin(t, "alter role "+db.User+" superuser") // to lock what the catalogue reads
	holder := owner(db)
	holder.ApplicationName = "holder"
	wantRow(t, open(t, gateway(t, holder, pggate.Policy{Write: true})), "begin; lock pg_aggregate; values (1)", "1")
	for _, how := range []string{"cancel", "close"} {
		g := gateway(t, owner(db), pggate.Policy{})
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan struct{})
		go func() { defer close(done); g.Prepare(ctx) }()
		db.Await(t, "exists (select "+ours+" and wait_event_type = 'Lock')")
		map[string]func(){"cancel": cancel, "close": g.Close}[how]()
		db.Await(t, "not exists (select "+ours+")")
		<-done
		cancel()
		wantFault(t, g, nil)
	}
}
