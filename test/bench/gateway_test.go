package bench

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dbtbox/dbtbox/sandbox/pggate"
	"github.com/dbtbox/dbtbox/sandbox/pgtest"
	"github.com/dbtbox/dbtbox/test/internal/harness"
)

const thousandRows = "select n, n % 7 as kind, 'row ' || n as label from generate_series(1, 1000) as n"

// BenchmarkGateway shows what the gateway's checks add to a preview. No READ_ONLY job can do without
// them, so the query is timed in this process, on gateways that check and that only relay, in turn.
func BenchmarkGateway(b *testing.B) {
	db := pgtest.New(b)
	pggate.Warm()
	checked, relayed := inTurn(3**samples, 0, func(who, _ int) time.Duration {
		return queryThroughGateway(b, db, pggate.Policy{Write: who == 1})
	})

	c := example.checkOut(b, db)
	c.Env = append(c.Env, "DBTBOX_POOL_SIZE=1")
	server := c.dbtbox()
	preview := func(int) time.Duration {
		return server.call("dbt_show", args{"sql": thousandRows, "limit": 1000}, "row 1000")
	}
	preview(0)
	figures.note("Postgres, 1,000 rows: a whole preview; its login and query when checked, when only relayed", "%s; %s, %s",
		short(repeat(*samples, *gap, preview).median()), short(checked.median()), short(relayed.median()))
}

// queryThroughGateway times a job's use of a gateway of its own. That includes reading the catalogue
// of functions, which a job does while dbt compiles, so it is the most that the checks can cost.
func queryThroughGateway(b *testing.B, db *pgtest.DB, policy pggate.Policy) time.Duration {
	gateway, err := pggate.New(pggate.Login{Host: db.Host, Port: db.Port, User: db.User, Password: db.Password, Database: db.Name, SSLMode: "disable"}, policy)
	harness.Must(b, err)
	defer gateway.Close()
	config, err := pgconn.ParseConfig(fmt.Sprintf("host=127.0.0.1 sslmode=disable user=%s dbname=%s", db.User, db.Name))
	harness.Must(b, err)
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) {
		ours, its := net.Pipe()
		go gateway.Serve(b.Context(), its) //nolint:errcheck // the client is told of a failure
		return ours, nil
	}
	return timed(func() {
		conn, err := pgconn.ConnectConfig(b.Context(), config)
		harness.Must(b, err)
		defer conn.Close(b.Context())
		results, err := conn.Exec(b.Context(), thousandRows).ReadAll()
		harness.Must(b, err)
		if rows := len(results[0].Rows); rows != 1000 {
			b.Fatalf("got %d rows", rows)
		}
	})
}
