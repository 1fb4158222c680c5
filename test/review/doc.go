// Package review proves dbt_review against real builds. It has only tests: `make test` runs a few
// edits of the example, and `make test-review` runs hundreds, on public projects too. The Python
// package proof makes the edits, builds them and judges; the tests drive dbtbox and count.
package review
