package compat

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

var recording = flag.Bool("record", false, "write testdata/released from this source; `make record-release` gives it")

func TestMain(m *testing.M) { os.Exit(harness.Run(m)) }

var releasedDir = harness.InRepository("test/compat/testdata/released")

// fixture returns a file of the release's. In a recording, record makes it first.
func fixture(t *testing.T, name string, record func() string) string {
	t.Helper()
	path := filepath.Join(releasedDir, name)
	if *recording {
		harness.Must(t, os.MkdirAll(releasedDir, 0o755))
		harness.Must(t, os.WriteFile(path, []byte(record()), 0o644))
	}
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	if strings.TrimSpace(string(data)) == "" {
		t.Fatalf("%s is empty", path)
	}
	return string(data)
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
}

// facts are statements about dbtbox. A later version may add to them, and may take none away.
type facts []string

func (f *facts) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

// addJSON adds a fact for each scalar, empty list and null in a JSON document.
func (f *facts) addJSON(t *testing.T, subject, document string) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	var value any
	harness.Must(t, decoder.Decode(&value))
	f.addValue(t, subject+" ", value)
}

func (f *facts) addValue(t *testing.T, path string, value any) {
	if object, ok := value.(map[string]any); ok {
		for key, v := range object {
			f.addValue(t, path+"."+key, v)
		}
	} else if list, _ := value.([]any); len(list) > 0 {
		for i, v := range list {
			f.addValue(t, fmt.Sprintf("%s[%d]", path, i), v)
		}
	} else {
		f.add("%s = %s", path, toJSON(t, value))
	}
}

// mustInclude fails for each fact in a file of the release's that is not among f.
func (f facts) mustInclude(t *testing.T, name string) {
	t.Helper()
	released := fixture(t, name, func() string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(f))), "\n") + "\n"
	})
	for _, fact := range lines(released) {
		if !slices.Contains(f, fact) {
			t.Errorf("true of the release, and no longer: %s", fact)
		}
	}
}

func toJSON(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	harness.Must(t, err)
	return string(data)
}

func fromJSON[T any](t *testing.T, document string) (value T) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(document), &value))
	return value
}

// newShop returns a small project whose own profile is trusted only with a pin.
func newShop(t *testing.T) *harness.Project {
	t.Helper()
	return harness.NewProject(t, map[string]string{
		"dbt_project.yml":    "name: shop\nprofile: shop\n",
		"models/orders.sql":  "{{ config(materialized='table') }} select 1 as id",
		"models/broken.sql":  "select no_such_column from {{ ref('orders') }}",
		"tests/has_rows.sql": "select * from {{ ref('orders') }}",
		"macros/slow.sql":    "{% macro slow() %}{% do run_query('select sum(hash(range)) from range(1000000000000)') %}{% endmacro %}",
		// Nothing connects to the Postgres target.
		"profiles.yml": `shop:
  target: dev
  outputs:
    dev: {type: duckdb, path: dev.duckdb}
    pg: {type: postgres, host: 127.0.0.1, port: 5432, user: ann, dbname: shop, schema: analytics}
`,
	})
}

// unplug points the project's commands at an engine that isn't there, so that no job gets a container.
func unplug(p *harness.Project) *harness.Project {
	p.Env = append(p.Env, "DBTBOX_ENGINE_HOST=unix://"+filepath.Join(p.Root, "no.sock"), "DBTBOX_POOL_SIZE=0")
	return p
}
