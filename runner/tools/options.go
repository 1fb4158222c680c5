package tools

import (
	"encoding/json"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/text"
)

// personBytes bounds what a person gets whole, where an agent's result would be cut.
const personBytes = 32 << 20

// dbtOptions is embedded in the input of a tool that stands for one of dbt's commands.
type dbtOptions struct {
	Options runner.List `json:"dbt_options" is:"shared operator" help:"dbt's other flags, each as --name=value. A command takes them as dbt spells them."`
}

func (o *dbtOptions) pass(j *job.Job) error { return j.Pass(o.Options) }

// keeping is embedded in the input of a READ_ONLY tool whose command leaves artifacts in dbt.
type keeping struct {
	TargetPath string `json:"target_path" is:"shared execution" help:"Run dbt's own command, and keep its artifacts in this folder."`
}

// asDBTPrints holds a person's output in the form that --output asked for. It is no part of the
// result's JSON, so it is not cut to fit.
type asDBTPrints struct{ lines []string }

// addJSON adds a line that is still JSON once it has been made safe for a terminal.
func (p *asDBTPrints) addJSON(v any) {
	p.lines = append(p.lines, strings.ReplaceAll(text.Value(v), "\x7f", `\u007f`))
}

// print reports whether there was anything to write.
func (p *asDBTPrints) print(w *text.Writer) bool {
	for _, line := range p.lines {
		w.Linef("%s", line)
	}
	return p.lines != nil
}

// An orderedObject is a row as JSON, with its keys in the order of its columns.
type orderedObject struct {
	keys   []string
	values []any
}

func (o orderedObject) MarshalJSON() ([]byte, error) {
	var pairs []string
	for i, value := range o.values[:min(len(o.values), len(o.keys))] {
		key, _ := json.Marshal(o.keys[i]) // a string always can be
		data, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, string(key)+":"+string(data))
	}
	return []byte("{" + strings.Join(pairs, ",") + "}"), nil
}
