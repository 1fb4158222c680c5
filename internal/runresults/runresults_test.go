package runresults

import (
	"slices"
	"strings"
	"testing"
)

const sample = `{"metadata": {"generated_at": "2026-03-14T02:00:10.5Z"}, "elapsed_time": 10.5,
"args": {"which": "generate", "vars": {"day" : "2026-03-13", "ids": [12345678901234567890, {"deep": true}]}},
"results": [{"unique_id": "model.a.b", "status": "runtime error", "message": null, "failures": null, "execution_time": 1}]}`

func TestARunIsRead(t *testing.T) {
	run, err := decode(strings.NewReader(strings.ReplaceAll(sample, "\n", "\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	if run.Command() != "docs" || run.Started().Second() != 0 || len(run.Results) != 1 {
		t.Errorf("%+v", run)
	}
	if got := run.VarValues(); !slices.Equal(got, []string{"2026-03-13", "12345678901234567890", "true"}) {
		t.Errorf("the vars' values are %q", got)
	}
}

func TestABadFileIsRefusedWithoutBeingQuoted(t *testing.T) {
	for _, file := range []string{
		"", "secret", sample[:200], `{"secret": 1}`, strings.Replace(sample, "generate\"", "secret\\u001b\"", 1),
		strings.Replace(sample, "runtime error", "SECRET", 1), strings.Replace(sample, "2026-03-14T", "secret", 1),
		`{"results": [` + strings.Repeat("{},", maxNodes) + `{}]}`,
	} {
		if _, err := decode(strings.NewReader(file)); err == nil || strings.Contains(strings.ToLower(err.Error()), "secret") {
			t.Errorf("%.300s: %v", file, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, file string) {
		if run, err := decode(strings.NewReader(file)); err == nil && (run.Started().After(run.Metadata.Generated) || len(run.VarValues()) > len(file)) {
			t.Errorf("%+v", run)
		}
	})
}
