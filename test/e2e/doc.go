// Package e2e tests the dbtbox binary as its users meet it: from a shell and from an MCP client,
// with real dbt in the real image. It has only tests, and they fail if no engine is running.
//
// A job costs seconds of CPU, so tests share what they can: one built example, and one server for
// all the cases of a test.
package e2e
