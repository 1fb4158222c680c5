// Package bench measures dbtbox beside dbt-mcp, dbt-core-mcp, plain dbt and its own last release, on
// one machine in one run. It has only benchmarks, which `make bench` runs; docs/performance.md has
// the method.
package bench
