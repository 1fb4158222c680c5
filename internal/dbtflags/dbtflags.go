// Package dbtflags says what becomes of each option of dbt's commands for which a tool has no
// parameter: dbt gets it, it makes no difference, or it is refused with a reason. A test of the
// command line holds it to dbt's own list.
//
// It knows no tool, and nothing of how a command line is parsed.
package dbtflags

import (
	"fmt"
	"slices"
	"strings"
)

// Param names the parameter in which a tool takes the options that dbt is to get.
const Param = "dbt_options"

// Takes is what follows an option.
type Takes int

// What an option may take.
const (
	Nothing Takes = iota
	Value
	List // one value or several
)

// A Fate is what dbtbox does with an option.
type Fate int

// The fates. No option that is Passed lets a job write, or names a file of the host's.
const (
	Refused Fate = iota
	Passed
	NoEffect
)

// A Flag is one of dbt's options.
type Flag struct {
	// Names are its spellings, without their dashes. One of a single letter comes last.
	Names []string
	Takes Takes
	Fate  Fate
	// Note is the help of one that is Passed, which is left out of the help if it has none.
	// Of any other it is the reason.
	Note string
	// Commands are dbtbox's names for those that have it, or nil for all.
	Commands []string
	// Harmless are values with which one that is Refused has no effect.
	Harmless []string
}

// Of returns the flags of one of dbtbox's commands.
func Of(command string) []Flag {
	return slices.DeleteFunc(All(), func(f Flag) bool { return f.Commands != nil && !slices.Contains(f.Commands, command) })
}

// Check refuses any option that is not one for dbt to get, written as --name or --name=value.
func Check(command string, options []string) error {
	flags := Of(command)
	for _, option := range options {
		name, _, hasValue := strings.Cut(option, "=")
		if !slices.ContainsFunc(flags, func(f Flag) bool {
			return f.Fate == Passed && name == "--"+f.Names[0] && hasValue == (f.Takes != Nothing)
		}) {
			return fmt.Errorf("%.100q is not an option that %s passes to dbt", name, command)
		}
	}
	return nil
}
