//go:build !race

package soak

const raceFlag = "false"
