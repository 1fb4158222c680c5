package runner

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/text"
)

type everyKind struct {
	Name  string `json:"name"`
	Side  string `json:"side"  enum:"left right"`
	Count *int   `json:"count"`
	Items List   `json:"items"`
	Vars  YAML   `json:"vars"`
	Write bool   `json:"write" is:"execution"`
	Old   string `json:"old"   is:"legacy"`
}

type unrendered struct{}

func (*unrendered) Render(*text.Writer) {}

var takesEveryKind = Define(Definition[everyKind, unrendered]{Name: "dbt_kinds", Class: ReadOnly})

func TestArgumentsAreDecodedInEachOfTheirForms(t *testing.T) {
	for args, want := range map[string]everyKind{
		``:     {},
		`null`: {},
		`{"name": null, "count": null, "items": null, "vars": null, "write": null}`: {},
		`{"side": "", "items": "", "vars": {}}`:                                     {},
		`{"count": 0}`:                                                              {Count: new(0)},
		`{"items": "a b"}`:                                                          {Items: List{"a b"}},
		`{"items": ["a", "b"], "old": "x"}`:                                         {Items: List{"a", "b"}, Old: "x"},
		`{"vars": "b: 010"}`:                                                        {Vars: "b: 010"},
		`{"vars": {"b": 9007199254740993, "a": "<\ud83d\udeb2\/"}}`:                 {Vars: `{"a":"<🚲/","b":9007199254740993}`},
	} {
		in, class, err := takesEveryKind.decode(json.RawMessage(args), 100)
		if err != nil || class != ReadOnly || !reflect.DeepEqual(in, &want) {
			t.Errorf("%s: got %+v, %v, %v", args, in, class, err)
		}
	}
}

func TestABadArgumentIsRefusedByName(t *testing.T) {
	for _, tc := range []struct {
		args string
		code fault.Code
		says string
	}{
		{`"name"`, fault.InvalidParams, "must be a JSON object"},
		{`{"name": 1}`, fault.InvalidParams, "name must be of type string"},
		{`{"count": 1.5}`, fault.InvalidParams, "count must be of type integer"},
		{`{"count": 99999999999999999999}`, fault.InvalidParams, "count must be of type integer"},
		{`{"write": "yes"}`, fault.InvalidParams, "write must be of type boolean"},
		{`{"vars": [1]}`, fault.InvalidParams, "vars must be of type object"},
		{`{"side": "up"}`, fault.InvalidParams, "side must be one of: left, right"},
		{`{"items": ["a\u0000"]}`, fault.InvalidParams, "items contains a NUL"},
		{`{"Write": true}`, fault.InvalidParams, `no parameter "Write"`},
		{`{"other": 1}`, fault.InvalidParams, "are: name, side, count, items, vars."},
		{`{"name": "123456789"}`, fault.LimitExceeded, "name is 9B, and the limit is 8B"},
		{`{"items": ["1234", "5678"]}`, fault.LimitExceeded, "items is 9B"},
	} {
		_, _, err := takesEveryKind.decode(json.RawMessage(tc.args), 8)
		if e, ok := err.(*fault.Error); !ok || e.Code != tc.code || !strings.Contains(e.Message+e.Hint, tc.says) { //nolint:errorlint // it is not wrapped
			t.Errorf("%s: got %#v, want %s that says %q", tc.args, err, tc.code, tc.says)
		}
	}
}

func TestVarsMustBeAMappingAndAreNeverQuotedBack(t *testing.T) {
	for vars, good := range map[YAML]bool{
		"": true, " \n": true, "{}": true, "a: marker": true, "\ufeffa: 1\r\nb: [2]\r\n": true,
		"a:marker": false, "[marker]": false, "{a: 'marker": false, "# marker": false,
	} {
		if err := vars.Check("vars"); (err == nil) != good || err != nil && strings.Contains(err.Error(), "marker") {
			t.Errorf("%q: got %v", vars, err)
		}
	}
}

func FuzzOnlyItsExecutionParameterMakesAJobExecution(f *testing.F) {
	for _, seed := range []string{`{"write": true}`, `{"write": true, "write": false}`, `{"\u0077rite": true, "items": ["a"], "vars": {"a": [1]}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, args []byte) {
		if in, class, err := takesEveryKind.decode(args, 100); err == nil && in.(*everyKind).Write != (class == Execution) {
			t.Errorf("%s gave %+v and the class %v", args, in, class)
		}
	})
}
