// Package compat checks that what the last release offered and stored still works. It starts no
// container.
//
// Each test states facts about dbtbox, one to a line, and fails if a line of its file in
// testdata/released is no longer among them. `make record-release` writes those files, by running
// the same tests in the released source. So the tests may use only the released Go API.
package compat
