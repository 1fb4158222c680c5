package main

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dbtbox/dbtbox/internal/dbtflags"
)

// notPassed is the reason of a command that can hand dbt no option.
const notPassed = "This command takes none of dbt's own options."

// addDBTFlags gives a command the flags of dbt's that it lacks. ps is nil if it can pass none on.
func addDBTFlags(cmd *cobra.Command, command string, ps *params) {
	flags := cmd.Flags()
	for _, f := range dbtflags.Of(command) {
		if flags.Lookup(f.Names[0]) != nil {
			continue
		}
		if f.Fate == dbtflags.Passed && ps == nil {
			if f.Fate, f.Note = dbtflags.Refused, notPassed; f.Names[0] == "quiet" {
				f.Fate = dbtflags.NoEffect // in dbt, that is: the command reads the flag itself
			}
		}
		declare(flags, f, dbtValue{f, ps}, f.Fate == dbtflags.Passed && f.Note != "")
	}
	flags.VisitAll(func(off *pflag.Flag) {
		if on, negated := strings.CutPrefix(off.Name, "no-"); negated && flags.Lookup(on) != nil {
			cmd.MarkFlagsMutuallyExclusive(on, off.Name)
		}
	})
}

// allowLeadingDBTFlags lets dbt's switches stand before a subcommand, as in `dbt --warn-error run`.
// cobra would take the word after a flag that it doesn't know for that flag's value.
func allowLeadingDBTFlags(parent *cobra.Command) {
	for _, f := range dbtflags.Of("") {
		if f.Takes == dbtflags.Nothing && !strings.HasSuffix(f.Names[0], "version") {
			declare(parent.Flags(), f, dbtValue{Flag: dbtflags.Flag{Note: "It needs a command."}}, false)
		}
	}
}

func declare(flags *pflag.FlagSet, f dbtflags.Flag, value pflag.Value, shown bool) {
	names, shorthand := f.Names, ""
	if last := names[len(names)-1]; len(last) == 1 {
		names, shorthand = names[:len(names)-1], last
	}
	for i, name := range names {
		flag := flags.VarPF(value, name, shorthand, f.Note)
		flag.Hidden, shorthand = !shown || i > 0, ""
		if f.Takes == dbtflags.Nothing {
			flag.NoOptDefVal, flag.DefValue = "true", "false"
		}
	}
}

// A refusal is the reason why a flag of dbt's is not taken.
type refusal string

func (r refusal) Error() string { return string(r) }

// A dbtValue is a pflag.Value.
type dbtValue struct {
	dbtflags.Flag
	params *params
}

func (v dbtValue) String() string { return "" }

func (v dbtValue) Type() string {
	return map[dbtflags.Takes]string{dbtflags.Nothing: "bool", dbtflags.Value: "string", dbtflags.List: "list"}[v.Takes]
}

func (v dbtValue) Set(text string) error {
	if v.Fate == dbtflags.Refused && !slices.Contains(v.Harmless, strings.ToLower(text)) {
		return refusal(v.Note)
	}
	if on, _ := strconv.ParseBool(text); v.Takes == dbtflags.Nothing && !on {
		return errors.New("it takes no value")
	}
	if v.params == nil {
		return nil
	}
	add := func(value string) { v.params.add(dbtflags.Param, "--"+v.Names[0]+"="+value) }
	v.params.takeWords(nil)
	switch {
	case v.Fate != dbtflags.Passed:
	case v.Takes == dbtflags.Nothing:
		v.params.add(dbtflags.Param, "--"+v.Names[0])
	case v.Takes == dbtflags.List:
		v.params.takeWords(add)
		fallthrough
	default:
		add(text)
	}
	return nil
}
