package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/text"
)

const (
	eraseLine = "\r\x1b[K"
	barWidth  = 20
)

// A progress shows a job's events. On a terminal it keeps one status line up to date, and leaves
// on the screen only what the project printed. In a pipe it writes dbt's log, a plain line each.
type progress struct {
	out     io.Writer
	printed io.Writer // if not nil, it gets what the project printed
	quiet   bool      // a pipe gets only what the project printed, and notices
	width   int       // 0 if out is no terminal
	bar     string
}

// newProgress leaves dbt's log out of a READ_ONLY tool's pipe, unless the level asks for it: the
// result has any warning or error.
func newProgress(out io.Writer, class runner.Class, level slog.Level) *progress {
	p := &progress{out: out, quiet: class == runner.ReadOnly && level > slog.LevelInfo || level >= slog.LevelError}
	if os.Getenv("TERM") != "dumb" {
		p.width = windowWidth(out)
	}
	return p
}

// quietProgress shows no log and no status line.
func quietProgress(out io.Writer) *progress { return &progress{out: out, quiet: true} }

func (p *progress) show(e runner.Event) {
	switch {
	case e.Printed && p.printed != nil:
		fmt.Fprintln(p.printed, text.Clean(e.Text))
		return
	case p.width == 0:
		if e.Total == 0 && (!p.quiet || e.Printed || e.Notice) {
			fmt.Fprintln(p.out, text.Clean(e.Text))
		}
		return
	case e.Printed:
		fmt.Fprintln(p.out, eraseLine+text.Clean(e.Text))
		e.Text = ""
	case e.Total > 0:
		filled := int(min(max(float64(e.Done)/float64(e.Total), 0), 1) * barWidth)
		p.bar = fmt.Sprintf("%s%s %d/%d ", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), e.Done, e.Total)
	}
	line := []rune(p.bar + text.OneLine(e.Text))
	fmt.Fprint(p.out, eraseLine+string(line[:min(len(line), p.width-1)]))
}

func (p *progress) clear() {
	if p.width > 0 {
		fmt.Fprint(p.out, eraseLine)
	}
}
