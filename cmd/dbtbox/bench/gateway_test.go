package bench

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dbtbox/dbtbox/sandbox/pggate"
	"github.com/dbtbox/dbtbox/sandbox/pgtest"
)

const thousandRows = "select n, n % 7 as kind, 'row ' || n as label from generate_series(1, 1000) as n"

// measureGateway sets what the gateway adds against a whole preview. A container has no other way
// to Postgres, so the two ways are timed on the host: a new connection and the query, as a job has.
func measureGateway(c *checkout, db *pgtest.DB) {
	b := c.b
	query := func(address string, dial pgconn.DialFunc) time.Duration {
		cfg, err := pgconn.ParseConfig(fmt.Sprintf("postgres://%s/%s?sslmode=disable", address, db.Name))
		must(b, err)
		if cfg.User, cfg.Password = db.User, db.Password; dial != nil {
			cfg.DialFunc = dial
		}
		return timed(func() {
			conn, err := pgconn.ConnectConfig(b.Context(), cfg)
			must(b, err)
			defer conn.Close(b.Context())
			_, err = conn.Exec(b.Context(), thousandRows).ReadAll()
			must(b, err)
		})
	}
	address := net.JoinHostPort(db.Host, fmt.Sprint(db.Port))
	pggate.Warm()
	direct := repeat(5**samples, 0, func(int) time.Duration { return query(address, nil) })
	gated := repeat(5**samples, 0, func(int) time.Duration {
		gateway, err := pggate.New(pggate.Login{Host: db.Host, Port: db.Port, User: db.User, Password: db.Password, Database: db.Name, SSLMode: "disable"}, pggate.Policy{})
		must(b, err)
		defer gateway.Close()
		return query(address, func(context.Context, string, string) (net.Conn, error) {
			ours, theirs := net.Pipe()
			go gateway.Serve(b.Context(), theirs) //nolint:errcheck // the client sees any failure
			return ours, nil
		})
	})

	server := c.dbtbox()
	defer server.close()
	preview := func(int) time.Duration {
		return server.call("dbt_show", args{"sql": thousandRows, "limit": 1000}, "row 1000")
	}
	preview(0)
	whole := repeat(*samples/2, *gap, preview).median()
	added := gated.median() - direct.median()
	figures.note("Postgres, 1,000 rows: directly, through the gateway, whole preview", "%s, %s, %s", short(direct.median()), short(gated.median()), short(whole))
	figures.note("What the gateway adds to that preview", "%.0f%%", 100*float64(added)/float64(whole-added))
}
