package compat

import (
	"cmp"
	"regexp"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner/tools"
	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// What a command's help says of it.
var (
	usageLine = regexp.MustCompile(`Usage:\n  (dbtbox[a-z -]*[a-z]|dbtbox)`)
	aliasLine = regexp.MustCompile(`Aliases:\n  (.*)`)
	flagLine  = regexp.MustCompile(`(?m)^  (?:(-\w),|   ) (--[a-z-]+)(?: (\w+))?  .*?(?:\(default (\S+)\))?$`)
)

// takes says what a flag takes, by the type in its help. Any other takes a value.
var takes = map[string]string{
	"": "no value", "int": "a number", "list": "several values", "strings": "several values", "stringArray": "several values",
}

func TestCommandsKeepTheirFlags(t *testing.T) {
	p := unplug(newShop(t))
	var f facts
	f.addCommand(p, "dbtbox")

	// The help leaves out a flag's other spellings.
	for _, tool := range tools.All() {
		for _, param := range tool.Params() {
			if param.Positional {
				f.add("dbtbox %s takes %s as its argument", tool.Command(), param.Name)
			}
			for _, name := range append([]string{param.Name}, param.Aliases...) {
				hidden := len(name) > 1 && (name != param.Name || strings.Contains(name, "_"))
				if hidden && p.CLI(tool.Command(), "--"+name+"=1", "--help").Exit == 0 {
					f.add("dbtbox %s --%s sets %s", tool.Command(), name, param.Name)
				}
			}
		}
	}
	f.mustInclude(t, "commands.txt")
}

// addCommand adds a command's aliases and flags, and those of the commands below it.
func (f *facts) addCommand(p *harness.Project, command string) {
	run := func(first []string, last string) string {
		return p.MustRun(p.Command(append(append(first, strings.Fields(command)[1:]...), last)...))
	}
	f.add("%s", command)
	help := run(nil, "--help")
	if usageLine.FindStringSubmatch(help)[1] != command {
		return // it is a choice of its parent's argument
	}
	if aliases := aliasLine.FindStringSubmatch(help); aliases != nil {
		for alias := range strings.SplitSeq(aliases[1], ", ") {
			f.add("%s is called %s", command, alias)
		}
	}
	for _, m := range flagLine.FindAllStringSubmatch(help, -1) {
		short, flag, kind, preset := m[1], m[2], m[3], m[4]
		f.add("%s %s takes %s", command, flag, cmp.Or(takes[kind], "a value"))
		if short != "" {
			f.add("%s %s is also %s", command, flag, short)
		}
		if preset != "" {
			f.add("%s %s defaults to %s", command, flag, preset)
		}
	}
	if command == "dbtbox help" {
		return // its arguments are all the other commands
	}
	for _, completion := range lines(run([]string{"__complete"}, "")) {
		if word, _, _ := strings.Cut(completion, "\t"); !strings.ContainsAny(word[:1], ":-") && !strings.HasSuffix(command, " "+word) {
			f.addCommand(p, command+" "+word)
		}
	}
}

// The statuses of jobs that need a container are checked on the released records.
func TestCommandsKeepTheirExitStatuses(t *testing.T) {
	p := unplug(newShop(t))
	var f facts
	for _, command := range []string{
		"version", "--test", "no-such-command", "ls --no-such-flag", "show", "ls", "ls --target pg", "jobs show no-such-job",
	} {
		f.add("dbtbox %s, with no engine and no pin, exits with %d", command, p.CLI(strings.Fields(command)...).Exit)
	}
	f.mustInclude(t, "exits.txt")
}
