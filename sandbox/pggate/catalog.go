package pggate

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/dbtbox/dbtbox/sandbox/pggate/internal/statement"
)

//go:embed catalog.sql
var catalogSQL string

// harmless lists volatile functions of the server and its bundled extensions
// that change nothing. A user's namesake in SQL or a procedural language is not covered.
var harmless = []string{
	"random", "random_normal", "array_sample", "array_shuffle", "clock_timestamp", "timeofday", "pg_sleep",
	"gen_random_uuid", "uuidv4", "uuidv7", "uuid_generate_v4", "pg_is_in_recovery",
	"pg_relation_size", "pg_table_size", "pg_indexes_size", "pg_total_relation_size", "pg_database_size",
	"pg_partition_tree", "pg_partition_ancestors",
	"uuid_generate_v1", "uuid_generate_v1mc", "gen_random_bytes", "gen_salt", "normal_rand",
}

// harmlessOf lists, by extension, functions in any language that only read and are not marked so.
// Each has a namesake, or is a cast, that ordinary queries need.
var harmlessOf = map[string][]string{
	"postgis":          {"st_clusterkmeans", "st_generatepoints", "st_symmetricdifference"},
	"postgis_raster":   {"st_rotation", "st_setbandnodatavalue", "st_setvalue"},
	"postgis_topology": {"equals", "geometry", "intersects", "st_simplify", "st_srid"},
}

// A catalog maps each name that a query must not use to the reason. It goes by
// name, not by argument types, so one suspect overload bars its namesakes.
// It is read once a job, which can't itself add to it.
type catalog struct {
	barred map[statement.Use]string
	always string // set when a suspect function can run without being named
}

func (c *catalog) objection(uses []statement.Use) string {
	for _, use := range uses {
		if reason, ok := c.barred[use]; ok {
			return reason
		}
	}
	return c.always
}

// Prepare logs in and reads the function catalogue, which a read-only job's first client would
// otherwise wait for. It is that client that is told of a failure.
func (g *Gateway) Prepare(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	standIn := &client{}
	if _, err := g.admit(standIn, cancel); err != nil {
		return
	}
	defer g.dismiss(standIn)
	g.catalogMu.Lock()
	defer g.catalogMu.Unlock()
	if g.catalog == nil && g.Fault() == nil {
		g.catalog, g.prepareErr = g.readCatalog(ctx)
	}
}

func (g *Gateway) loadCatalog(ctx context.Context) (_ *catalog, err error) {
	g.catalogMu.Lock()
	defer g.catalogMu.Unlock()
	if err, g.prepareErr = g.prepareErr, nil; err == nil && g.catalog == nil {
		g.catalog, err = g.readCatalog(ctx)
	}
	return g.catalog, err
}

func (g *Gateway) readCatalog(ctx context.Context) (*catalog, error) {
	s, err := g.readers.get(ctx)
	if err != nil {
		return nil, err
	}
	results, err := s.inspect(ctx, g.login, catalogSQL)
	if err != nil {
		g.readers.discard(s)
		return nil, fmt.Errorf("read the function catalogue: %w", err)
	}
	g.readers.put(s)
	return newCatalog(results.searchPath, results.rows[0], g.policy.AllowFunctions), nil
}

func newCatalog(searchPath []string, rows [][]string, allowed []string) *catalog {
	c := &catalog{barred: map[statement.Use]string{}}
	for _, row := range rows {
		via, schema, name := statement.Via(row[0]), row[1], row[2]
		function, qualified, why, native := row[4], row[3]+"."+row[4], row[5], row[6] == "t"
		extension := row[7]
		known := native && slices.Contains(harmless, function) || slices.Contains(harmlessOf[extension], function)
		if known || slices.Contains(allowed, function) || slices.Contains(allowed, qualified) {
			continue
		}
		remedy := "the operator can list it in postgres.allow_functions"
		switch {
		case why != "is volatile":
			remedy += ", and the SQL that it is given then runs unchecked"
		case !native && extension == "":
			remedy = "declare it STABLE, which for a dbt function is the config `volatility: stable` and a new build; or " + remedy
		}
		reason := fmt.Sprintf("function %s %s (if it changes nothing, %s)", qualified, why, remedy)
		switch {
		case via == "implicit":
			c.always = "any query may run an implicit cast whose " + reason
			continue
		case via == statement.Attribute:
			reason = fmt.Sprintf(".%s may be a call, and %s", name, reason)
		case name != function:
			reason = fmt.Sprintf("it uses %s, whose %s", name, reason)
		}
		c.barred[statement.Use{Via: via, Schema: schema, Name: name}] = reason
		if slices.Contains(searchPath, schema) {
			c.barred[statement.Use{Via: via, Name: name}] = reason
		}
	}
	return c
}

type inspection struct {
	searchPath []string     // the login's own
	rows       [][][]string // of each query
}

// inspect runs the gateway's own queries in one round trip, out of reach of
// whatever the login's search path would put in place of built-in names.
// The server reads them before any setting applies, so a backslash needs an E string.
func (s *server) inspect(ctx context.Context, login Login, queries ...string) (inspection, error) {
	begin := s.beginReading(login, 30*time.Second)
	statements := slices.Concat(begin,
		[]string{"SELECT pg_catalog.unnest(pg_catalog.current_schemas(true))", "SET LOCAL search_path = pg_catalog, pg_temp"},
		queries, []string{"ROLLBACK"})
	results, err := s.pg.Exec(ctx, script(statements)).ReadAll()
	if err != nil {
		return inspection{}, err
	}
	if len(results) != len(statements) {
		return inspection{}, fmt.Errorf("the server sent %d results for %d statements", len(results), len(statements))
	}
	results = results[len(begin):]
	var found inspection
	for _, row := range results[0].Rows {
		found.searchPath = append(found.searchPath, string(row[0]))
	}
	for _, result := range results[2 : 2+len(queries)] {
		rows := make([][]string, len(result.Rows))
		for i, row := range result.Rows {
			for _, value := range row {
				rows[i] = append(rows[i], string(value))
			}
		}
		found.rows = append(found.rows, rows)
	}
	return found, s.pg.SyncConn(ctx)
}
