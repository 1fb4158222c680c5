// Package metrics compares dbt_query_metrics with MetricFlow's own command, on a public project.
// `make test-metrics` runs it.
package metrics
