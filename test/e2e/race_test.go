//go:build race

package e2e

// raceFlag builds the binary with the race detector when the tests have it.
const raceFlag = "true"
