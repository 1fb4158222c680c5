package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/internal/dbtflags"
	"github.com/dbtbox/dbtbox/runner"
)

const kindNumber runner.Kind = "number"

// params turns a command's flags and words into a tool's arguments.
type params struct {
	given      map[string]any
	positional *runner.Param
	cmd        *cobra.Command
	tool       *runner.Tool
	// lists has, by a count of words, what adds to the list whose flag came after them, or nil if another's did.
	lists map[int]func(string)
}

func addParams(cmd *cobra.Command, tool *runner.Tool) *params {
	ps := &params{given: map[string]any{}, cmd: cmd, tool: tool, lists: map[int]func(string){}}
	for _, p := range tool.Params() {
		if p.Global || p.Legacy || p.Name == dbtflags.Param {
			continue
		}
		if p.Positional {
			ps.positional = &p
			cmd.Use += " [" + p.Name + "]"
			cmd.ValidArgsFunction = cobra.FixedCompletions(p.Choices, cobra.ShellCompDirectiveNoFileComp)
		}
		var names, shorthands []string
		spellings := flagSpellings[p.Name]
		if slices.ContainsFunc(spellings, ps.has) { // they mean something else here
			spellings = nil
		}
		for _, name := range slices.Concat([]string{p.Name}, p.Aliases, spellings) {
			if len(name) == 1 {
				shorthands = append(shorthands, name)
			} else {
				names = append(names, name)
			}
		}
		help := p.Help
		if len(names) > 1 {
			help += " Also --" + strings.Join(names[1:], ", --")
			for _, shorthand := range shorthands[min(1, len(shorthands)):] {
				help += ", -" + shorthand
			}
			help += "."
		}
		if p.Execution {
			help += " Makes it an EXECUTION job."
		}
		for i, name := range names {
			shorthand := "" // a flag can have only one, so a second goes to a hidden name
			if i < len(shorthands) {
				shorthand = shorthands[i]
			}
			flag := cmd.Flags().VarPF(paramValue{p, ps}, strings.ReplaceAll(name, "_", "-"), shorthand, help)
			flag.Hidden = i > 0
			if p.Kind == runner.KindBool {
				flag.NoOptDefVal, flag.DefValue = "true", "false"
			}
			if len(p.Choices) > 0 {
				completeWith(cmd, flag.Name, p.Choices...)
			}
		}
	}
	cmd.Flags().SortFlags = false
	return ps
}

// arguments returns the call's arguments. As in dbt, `-s a b --exclude c d` gives each list the
// words that follow its flag, up to the tool's next flag.
func (ps *params) arguments(words []string) (json.RawMessage, error) {
	var list func(string)
	for i, word := range words {
		if add, flagged := ps.lists[i]; flagged {
			list = add
		}
		switch p := ps.positional; {
		case list != nil:
			list(word)
		case p != nil && p.Kind == runner.KindList:
			ps.add(p.Name, word)
		case p != nil && ps.given[p.Name] == nil:
			ps.given[p.Name] = word
		default:
			return nil, fmt.Errorf("unexpected argument %q", word)
		}
	}
	return json.Marshal(ps.given)
}

func (ps *params) has(name string) bool {
	return slices.ContainsFunc(ps.tool.Params(), func(p runner.Param) bool { return p.Name == name })
}

// takeWords gives the words that follow the current flag to add, or with nil, to no list.
func (ps *params) takeWords(add func(string)) { ps.lists[ps.cmd.Flags().NArg()] = add }

func (ps *params) add(name, item string) {
	list, _ := ps.given[name].([]string)
	ps.given[name] = append(list, item)
}

// A paramValue is a pflag.Value.
type paramValue struct {
	runner.Param
	params *params
}

func (v paramValue) String() string { return "" }

func (v paramValue) Type() string {
	return map[runner.Kind]string{
		runner.KindString: "string", runner.KindBool: "bool", runner.KindInteger: "int", runner.KindList: "list", runner.KindYAML: "yaml",
		kindNumber: "number",
	}[v.Kind]
}

func (v paramValue) Set(text string) (err error) {
	ps := v.params
	ps.takeWords(nil)
	switch v.Kind {
	case runner.KindBool:
		ps.given[v.Name], err = strconv.ParseBool(text)
	case runner.KindInteger:
		ps.given[v.Name], err = strconv.Atoi(text)
	case kindNumber:
		ps.given[v.Name], err = strconv.ParseFloat(text, 64)
	case runner.KindList:
		ps.add(v.Name, text)
		ps.takeWords(func(word string) { ps.add(v.Name, word) })
	default:
		ps.given[v.Name] = text
	}
	if err != nil {
		return fmt.Errorf("it must be of type %s", v.Kind)
	}
	return nil
}
