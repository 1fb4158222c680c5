package tools

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

func TestAQueryOfMetricsIsCheckedBeforeAContainerStarts(t *testing.T) {
	rig := newRig(t, nil)
	for args, want := range map[string]string{
		`{}`:                                    "Give metrics or saved_query",
		`{"metrics": " , "}`:                    "Give metrics or saved_query",
		`{"saved_query": "q", "group_by": "a"}`: "has its own metrics",
		`{"group_by": "a", "end_time": "2025-06-30"}`:                            "there is no metric",
		`{"metrics": "a", "start_time": "June"}`:                                 `start_time is "June"`,
		`{"metrics": "a", "end_time": "2025-06-30T14:00:00Z"}`:                   "no time zone",
		`{"metrics": "a", "start_time": "2025-07-01", "end_time": "2025-06-30"}`: "start_time is after end_time",
		`{"metrics": ` + repeated(101, `"m#"`) + `}`:                             "more than 100 names",
		`{"metrics": "a", "where": ` + repeated(101, `"#"`) + `}`:                "more than 100 conditions",
	} {
		got := rig.AsAgent("dbt_query_metrics", args).Error
		if got == nil || got.Code != fault.InvalidParams && got.Code != fault.LimitExceeded || !strings.Contains(got.Message+got.Hint, want) {
			t.Errorf("%.80s: got %+v, want %q", args, got, want)
		}
	}
	if n := len(rig.Fake.Boxes()); n > 0 {
		t.Errorf("%d containers were started", n)
	}
}

func TestOnlyNamesAreSplitAtCommasAndALastDayIsWhole(t *testing.T) {
	const call, condition = "TimeDimension('metric_time', 'day')", "a in (1, 2), b"
	in := queryMetricsInput{
		Metrics: []string{"a, b", "a"}, GroupBy: []string{call}, Where: []string{condition, " "}, StartTime: "2025-06-30", EndTime: "2025-06-30",
	}
	if err := in.Validate(); err != nil {
		t.Fatal(err)
	}
	got, _ := json.Marshal([]any{in.Metrics, in.GroupBy, in.Where, in.StartTime, in.EndTime})
	if want := `[["a","b"],["` + call + `"],["` + condition + `"],"2025-06-30T00:00:00","2025-06-30T23:59:59"]`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAProfileQuotesATextThatCouldBeMistaken(t *testing.T) {
	out := profileOutput{Columns: []protocol.ProfiledColumn{{
		Distinct: 9, Min: "", Max: "z ", Top: []protocol.ValueCount{{Value: "NULL", Count: 2}, {Value: "a, b", Count: 1}, {Value: 7, Count: 1}},
	}}}
	var w text.Writer
	out.Render(&w)
	if want := `""	"z "	"NULL" (2), "a, b" (1), 7 (1), …`; !strings.Contains(w.String(), want) {
		t.Errorf("want %s in:\n%s", want, w.String())
	}
}
