package main

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner"
)

var someEvents = []runner.Event{
	{Text: "building", Notice: true},
	{Text: "log\x1b[2J"},
	{Text: "a_long_name", Done: 1, Total: 2},
	{Text: "printed", Printed: true},
}

func TestAPipeGetsDBTsLogOnlyFromExecutionOrOnRequest(t *testing.T) {
	const all = "building\nlog\\x1b[2J\nprinted\n"
	for _, tc := range []struct {
		class runner.Class
		level slog.Level
		want  string
	}{
		{runner.ReadOnly, slog.LevelWarn, "building\nprinted\n"},
		{runner.ReadOnly, slog.LevelInfo, all},
		{runner.Execution, slog.LevelWarn, all},
	} {
		var out strings.Builder
		p := newProgress(&out, tc.class, tc.level)
		for _, e := range someEvents {
			p.show(e)
		}
		if p.clear(); out.String() != tc.want {
			t.Errorf("%v at %v: got %q, want %q", tc.class, tc.level, out.String(), tc.want)
		}
	}
}

func TestATerminalKeepsOneLineAndWhatWasPrinted(t *testing.T) {
	var out strings.Builder
	p := &progress{out: &out, width: 32}
	for _, e := range someEvents {
		p.show(e)
	}
	p.clear()
	const bar = "██████████░░░░░░░░░░ 1/2 "
	if want := strings.Join([]string{"", "building", `log\x1b[2J`, bar + "a_long", "printed\n", bar, ""}, eraseLine); out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
