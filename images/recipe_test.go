package images

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func TestValidateAcceptsWhatPeopleWrite(t *testing.T) {
	for _, r := range []Recipe{
		{},
		{Adapters: []string{"snowflake", "BigQuery", "athena-community"}},
		{DBTVersion: "1.10"},
		{DBTVersion: "1.11.7"},
		{DBTVersion: "1.13.0b1"},
		{DBTVersion: "2.0"},
		{Packages: []string{"pandas", "pyarrow>=17, <20", "dbt-spark[PyHive,ODBC]==1.9.*", "ruamel.yaml ~= 0.18"}},
		{DuckDBExtensions: []string{"httpfs", "postgres_scanner"}},
		{Base: "localhost:5000/team/python:3.12"},
	} {
		if err := r.Validate(); err != nil {
			t.Errorf("%+v: %v", r, err)
		}
	}
}

func TestTextThatIsNotANameIsRefused(t *testing.T) {
	fields := map[string]func(string) Recipe{
		"adapter":          func(s string) Recipe { return Recipe{Adapters: []string{s}} },
		"dbt version":      func(s string) Recipe { return Recipe{DBTVersion: s} },
		"package":          func(s string) Recipe { return Recipe{Packages: []string{s}} },
		"pin":              func(s string) Recipe { return Recipe{Pins: []string{s}} },
		"DuckDB extension": func(s string) Recipe { return Recipe{DuckDBExtensions: []string{s}} },
		"base image":       func(s string) Recipe { return Recipe{Base: s} },
	}
	refuses := func(field, text string) {
		t.Helper()
		_, err := fields[field](text).Context()
		if err == nil || !strings.HasPrefix(err.Error(), field) {
			t.Errorf("%s %q: got %v, want an error that names the field", field, text, err)
		}
	}
	for field := range fields {
		for _, text := range []string{"a; id", "$(id)", "${HOME}", "a\n-r b", "1.10\n", "--pre", "../a", "a @ file:///b", "a'b", " "} {
			refuses(field, text)
		}
	}
	for _, version := range []string{"1", "1.9", "1.9.4", "3.0", "latest"} {
		refuses("dbt version", version)
	}
	refuses("package", "a-1.0-py3-none-any.whl")
}

func TestRecipesForTheSameContentsShareATag(t *testing.T) {
	groups := [][]Recipe{
		{
			{},
			{Adapters: []string{"duckdb"}},
			{Adapters: []string{"Postgres"}, DBTVersion: lockedDBT()},
			{DBTVersion: lockedDBT()[:strings.LastIndex(lockedDBT(), ".")]},
			{CABundle: "/absent.pem", WheelDir: "/absent"},
		},
		{{Adapters: []string{"snowflake", "redshift"}}, {Adapters: []string{"Redshift", "duckdb", "snowflake", "redshift"}}},
		{{Adapters: []string{"snowflake"}}},
		{{DBTVersion: "1.10"}, {DBTVersion: "1.10", Adapters: []string{"duckdb"}}},
		{{DBTVersion: "1.10.1"}},
		{{Packages: []string{"excel"}}},
		{{Pins: []string{"a==1", "b==1"}}, {Pins: []string{"b==1", "a==1"}}},
		{{Pins: []string{"a==1", "b==1"}, Constraints: []string{"c==1"}}},
		{{DuckDBExtensions: []string{"excel"}}},
		{{Base: "python:3.12"}},
	}
	groupOf := map[string]int{}
	for i, group := range groups {
		tag := group[0].Tag()
		if !regexp.MustCompile(`^dbtbox-job:[0-9a-f]{16}$`).MatchString(tag) {
			t.Errorf("malformed tag %q", tag)
		}
		if j, taken := groupOf[tag]; taken {
			t.Errorf("%+v has the tag of %+v", group[0], groups[j][0])
		}
		groupOf[tag] = i
		for _, r := range group[1:] {
			if r.Tag() != tag {
				t.Errorf("%+v lacks the tag of %+v", r, group[0])
			}
		}
	}
}

func TestLitterInTheCheckoutIsNotASource(t *testing.T) {
	files, err := readSources(fstest.MapFS{
		"worker/dbtbox_worker/__init__.py":                  {},
		"worker/dbtbox_worker/.main.py.swp":                 {},
		"worker/dbtbox_worker/.mypy_cache/a.json":           {},
		"worker/dbtbox_worker/sub/__pycache__/a.cpython.py": {},
		"worker/dbtbox_worker/sub/a.py":                     {},
	})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range files {
		got = append(got, f.name)
	}
	if diff := cmp.Diff([]string{"dbtbox_worker/__init__.py", "dbtbox_worker/sub/a.py"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestFilesThatRepeatAValueAgree(t *testing.T) {
	read := func(name string) string {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	for name, want := range map[string]string{
		"../Makefile":          "base.sh " + DefaultBase + " " + LocalBase + "\n",
		"requirements.in":      "dbt-core==" + lockedDBT() + "\n",
		"layers/installers.sh": regexp.MustCompile(`(?m)^uv==.*\n`).FindString(read("requirements-dev.txt")),
	} {
		if want == "" || !strings.Contains(read(name), want) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
}
