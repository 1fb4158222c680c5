package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/sandbox"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

type relayed struct {
	Text string `json:"text,omitempty"`
}

func (o *relayed) Render(w *text.Writer) { w.Linef("%s", o.Text) }

// relay is a tool that returns what its container answers.
var relay = runner.Define(runner.Definition[runner.DBTScope, relayed]{
	Name: "dbt_relay", Class: runner.ReadOnly,
	Run: func(ctx context.Context, job *runner.Job, _ *runner.DBTScope) (*relayed, error) {
		var out relayed
		return &out, job.Ask(ctx, "relay", nil, &out)
	},
})

// relaying returns a rig for relay. cfg may be nil.
func relaying(t *testing.T, cfg *config.Config, answer sandboxtest.Handler) *runnertest.Rig {
	t.Helper()
	engine := &sandboxtest.Engine{Ops: map[string]sandboxtest.Handler{"relay": answer}}
	return runnertest.New(t, engine, runner.Options{Config: cfg, Tools: []*runner.Tool{relay}})
}

func TestTheStateMachineIsThePublishedOne(t *testing.T) {
	page, err := os.ReadFile("../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	var published, coded []string
	for _, row := range regexp.MustCompile("(?m)^\\| (`(?:queued|running)`[^|]*) \\| `(\\w+)` \\|").FindAllStringSubmatch(string(page), -1) {
		for from := range strings.SplitSeq(row[1], ", ") {
			published = append(published, strings.Trim(from, "`")+" → "+row[2])
		}
	}
	for from, all := range runner.Transitions {
		for _, to := range all {
			coded = append(coded, string(from+" → "+to))
		}
	}
	slices.Sort(published)
	slices.Sort(coded)
	if diff := cmp.Diff(published, coded); diff != "" {
		t.Errorf("-docs/architecture.md +runner.Transitions:\n%s", diff)
	}
}

func TestEachWayThatAContainerEndsHasItsStatus(t *testing.T) {
	exits := func(code int) sandboxtest.Handler {
		return func(c *sandboxtest.Call) any { c.Box.Exit(code); return nil }
	}
	sends := func(raw string) sandboxtest.Handler {
		return func(c *sandboxtest.Call) any { c.Box.SendRaw([]byte(raw)); return nil }
	}
	for name, tc := range map[string]struct {
		answer  sandboxtest.Handler
		timeout time.Duration
		status  runner.Status
		code    fault.Code
		says    string
	}{
		"an answer":        {sandboxtest.Answer(`{}`), 0, runner.Succeeded, "", ""},
		"silence":          {sends(""), 50 * time.Millisecond, runner.TimedOut, fault.LimitExceeded, "--timeout"},
		"its own deadline": {exits(124), 0, runner.TimedOut, fault.LimitExceeded, "--timeout"},
		"out of memory":    {exits(123), 0, runner.Failed, fault.LimitExceeded, "limits.memory"},
		"a kill":           {exits(137), 0, runner.Failed, fault.Unavailable, "Try again"},
		"a crash":          {exits(1), 0, runner.Failed, fault.Internal, "crashed"},
		"no frame":         {sends("Traceback (most recent call last)"), 0, runner.Failed, fault.Internal, "not an answer"},
		"no JSON":          {sends("\x01\x00\x00\x00\x00\x00\x00\x00\x01{"), 0, runner.Failed, fault.Internal, "not an answer"},
		"a huge message":   {sends("\x01\x00\x00\x00\x00\x7f\x00\x00\x00"), 0, runner.Failed, fault.LimitExceeded, "larger than 48MiB"},
		"a flood of log": {func(c *sandboxtest.Call) any {
			for range 10 {
				c.Log(strings.Repeat("x", 200))
			}
			return sandboxtest.Reply{Result: relayed{}}
		}, 0, runner.Failed, fault.LimitExceeded, "limits.output_bytes"},
		"a huge result": {func(*sandboxtest.Call) any {
			return sandboxtest.Reply{Result: relayed{strings.Repeat("x", 48<<10)}}
		}, 0, runner.Failed, fault.LimitExceeded, "limits.result_bytes"},
		"a denial of its own": {func(*sandboxtest.Call) any {
			return sandboxtest.Reply{Error: fault.New(fault.Denied, "no")}
		}, 0, runner.Failed, fault.DBTError, "no"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := runnertest.Config(t)
			cfg.Timeout, cfg.Limits.OutputBytes = tc.timeout, 1000
			rig := relaying(t, cfg, tc.answer)
			result := rig.AsAgent("dbt_relay", `{}`)
			var e fault.Error
			if result.Error != nil {
				e = *result.Error
			}
			if result.Status != tc.status || e.Code != tc.code || !strings.Contains(e.Message+e.Hint, tc.says) {
				t.Errorf("got %s with %#v", result.Status, e)
			}
			if r := rig.Record(result.JobID); r.Status != string(tc.status) || r.ErrorCode != string(tc.code) {
				t.Errorf("it is recorded as %+v", r)
			}
			for _, box := range rig.Fake.Boxes() {
				<-box.Ended()
			}
		})
	}
}

func TestAJobThatCannotWaitIsBusyAndOneThatIsCancelledStartsNothing(t *testing.T) {
	cfg := runnertest.Config(t)
	cfg.Limits.Jobs, cfg.Limits.Queue = 1, 1
	running := make(chan struct{})
	rig := relaying(t, cfg, func(*sandboxtest.Call) any { close(running); return nil })
	results := make(chan *runner.Result)
	start := func(ctx context.Context) {
		result, _ := rig.Agent("agent").Run(ctx, runner.Request{Tool: "dbt_relay"})
		results <- result
	}
	first, cancelFirst := context.WithCancel(t.Context())
	later, cancelLater := context.WithCancel(t.Context())
	go start(first)
	<-running
	go start(later)
	go start(later)

	if r := <-results; r.Error.Code != fault.Busy || !strings.Contains(r.Error.Hint, "limits.queue") {
		t.Errorf("the job that had no place ended with %#v", r.Error)
	}
	for _, cancel := range []func(){cancelLater, cancelFirst} {
		cancel()
		if r := <-results; r.Status != runner.Cancelled {
			t.Errorf("a cancelled job ended as %s", r.Status)
		}
	}
	if n := len(rig.Fake.Boxes()); n != 1 {
		t.Errorf("%d containers were started", n)
	}
}

func TestAnEnginesWordsAreForTheOperatorAlone(t *testing.T) {
	for _, cause := range []error{errors.New("marker"), errors.Join(sandbox.ErrUnavailable, errors.New("marker"))} {
		rig := relaying(t, nil, nil)
		rig.Fake.StartErr = func() error { return cause }
		result := rig.AsAgent("dbt_relay", `{}`)
		if data, _ := json.Marshal(result); result.Error.Code != fault.Unavailable || result.Error.Cause != nil || strings.Contains(string(data), "marker") {
			t.Errorf("an agent is told %s", data)
		}
		if !regexp.MustCompile(result.JobID + ".*marker").MatchString(rig.Logged()) {
			t.Errorf("the log lacks the cause:\n%s", rig.Logged())
		}
		if e := rig.AsOperator("dbt_relay", `{}`).Error; !errors.Is(e, cause) {
			t.Errorf("the operator is told %#v", e)
		}
	}
}
