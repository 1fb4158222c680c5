//go:build race

package soak

// raceFlag builds the binary with the race detector when the tests have it.
const raceFlag = "true"
