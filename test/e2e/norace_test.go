//go:build !race

package e2e

const raceFlag = "false"
