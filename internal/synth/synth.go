// Package synth generates dbt projects of any size for benchmarks. It owns the
// projects' shape and text, and must not know how they are run or measured.
//
// A project is a row of domains of ten models each, over three shared seeds.
// It has two tests for each model, and its SQL runs on DuckDB and Postgres.
package synth

import (
	"embed"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"text/template"
)

// MinModels is the size of the smallest project, whose only mart is its leaf.
const MinModels = 5

//go:embed templates
var templateFiles embed.FS

// The delimiters leave braces to Jinja.
var templates = template.Must(template.New("").Delims("<<", ">>").ParseFS(templateFiles, "templates/*"))

// Write generates a project, whose name and profile are "synth", in dir. The
// same arguments always give the same bytes.
//
// Its profiles.yml has one target, of the given name, for DuckDB at
// synth.duckdb. To use Postgres, keep a profile in another folder.
func Write(dir string, models int, target string) error {
	if models < MinModels {
		return fmt.Errorf("a synthetic project needs at least %d models, not %d", MinModels, models)
	}
	type file struct {
		path, template string
		data           any
	}
	files := []file{
		{"dbt_project.yml", "dbt_project.yml", nil},
		{"profiles.yml", "profiles.yml", target},
		{"macros/to_units.sql", "to_units.sql", nil},
	}
	for _, seed := range seeds {
		files = append(files, file{"seeds/" + seed + ".csv", "seed.csv", seedRows(seed)})
	}
	for _, domain := range plan(models) {
		for _, m := range domain {
			files = append(files, file{m.file(), m.template, m})
		}
		files = append(files, file{path.Join("models", domain[0].Domain, "_models.yml"), "models.yml", domain})
	}

	for _, f := range files {
		var text strings.Builder
		if err := templates.ExecuteTemplate(&text, f.template, f.data); err != nil {
			return fmt.Errorf("render %s: %w", f.path, err)
		}
		name := filepath.Join(dir, f.path)
		if err := os.MkdirAll(filepath.Dir(name), 0o750); err != nil {
			return err
		}
		if err := os.WriteFile(name, []byte(text.String()), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Leaf names a model that nothing reads, in a project of at least [MinModels].
// Like every model, it has the key "id" and the column "amount".
func Leaf(models int) string {
	domains := plan(models)
	last := domains[(models-MinModels)/len(roles)]
	return last[len(last)-1].Name
}

// Mid names a model with both parents and children, in a project of at least [MinModels].
func Mid(models int) string { return mid(models).Name }

// MidFile is the path of [Mid]'s SQL, relative to the project.
func MidFile(models int) string { return mid(models).file() }

type seedRow struct{ ID, Group, Cents, Day int }

// seedRows gives every seed the same keys, so joins neither lose nor multiply rows.
func seedRows(seed string) []seedRow {
	rows := make([]seedRow, 20)
	for i := range rows {
		rows[i] = seedRow{ID: i + 1, Group: i % 4, Cents: 100 + (i+1)*len(seed)*37%900, Day: i + 1}
	}
	return rows
}
