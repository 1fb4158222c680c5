package e2e

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// A result is a job's result, from either the command line or MCP.
type result struct {
	harness.Envelope

	t    *testing.T
	raw  string // the JSON
	text string // MCP's text content, or the command's stderr
	exit int    // of the command
}

func decodeResult(t *testing.T, data []byte, text string) result {
	t.Helper()
	r := result{t: t, raw: string(data), text: text}
	if err := json.Unmarshal(data, &r.Envelope); err != nil {
		t.Fatalf("no result: %v\n%s\n%s", err, data, text)
	}
	return r
}

func (r result) mustSucceed() result {
	r.t.Helper()
	if r.Status != "succeeded" {
		r.t.Fatalf("the job did not succeed: %s\n%s", r.raw, r.text)
	}
	return r
}

// mustFail checks the error's code, and that its message or hint has each of the phrases.
func (r result) mustFail(code string, phrases ...string) result {
	r.t.Helper()
	if r.Error.Code != code {
		r.t.Fatalf("want the error %s, got %s\n%s", code, r.raw, r.text)
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.Error.Message+"\n"+r.Error.Hint, phrase) {
			r.t.Errorf("the error lacks %q: %s", phrase, r.raw)
		}
	}
	return r
}

// decode reads the result into a struct of the fields that a test cares for.
func (r result) decode(into any) {
	r.t.Helper()
	decoder := json.NewDecoder(strings.NewReader(r.raw))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		r.t.Fatal(err)
	}
}

// field returns one of the result's fields as compact JSON, or "" if it has none such.
func (r result) field(name string) string {
	r.t.Helper()
	var fields map[string]json.RawMessage
	r.decode(&fields)
	var compact bytes.Buffer
	_ = json.Compact(&compact, fields[name])
	return compact.String()
}

// ids returns the unique_id of each item of a list in the result.
func (r result) ids(list string) (ids []string) {
	r.t.Helper()
	var items []struct {
		UniqueID string `json:"unique_id"`
	}
	if err := json.Unmarshal([]byte(r.field(list)), &items); err != nil {
		r.t.Fatalf("%s is not a list of nodes: %s", list, r.raw)
	}
	for _, item := range items {
		ids = append(ids, item.UniqueID)
	}
	return ids
}
