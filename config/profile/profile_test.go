package profile_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/config/profile"
)

func TestProfilesAreFoundInDbtsOrder(t *testing.T) {
	w := newWorld(t)
	w.wantError(w.targetError(), "no profiles.yml in")
	for _, step := range []struct {
		dir    string
		choose func(string)
	}{
		{"home/.dbt", func(string) {}},
		{"project", func(string) {}},
		{"variable", func(dir string) { w.env["DBT_PROFILES_DIR"] = dir }},
		{"engine", func(dir string) { w.env["DBT_ENGINE_PROFILES_DIR"] = dir }},
		{"flag", func(dir string) { w.lookup.ProfilesDir = dir }},
	} {
		w.single(step.dir, "type: duckdb")
		step.choose(w.path(step.dir))
		w.equal(w.path(step.dir+"/profiles.yml"), w.load().Path)
	}
	w.lookup.ProfilesDir = w.path("mistyped")
	w.wantError(w.targetError(), "mistyped")
}

func TestDuckDBTarget(t *testing.T) {
	w := newWorld(t)
	w.sample("home/.dbt")
	w.write("project/data/real.db", duckHeader)
	w.link("project/data/shop.duckdb", "real.db")
	w.equal(&profile.Target{
		Name: "local", Type: "duckdb",
		Public: map[string]any{
			"type": "duckdb", "threads": 4, "settings": map[string]any{"TimeZone": "UTC"},
			"extensions": []any{"icu", map[string]any{"name": "h3", "repo": "community"}},
		},
		DuckDB: &profile.DuckDB{Path: w.path("project/data/real.db"), FileName: "shop.duckdb", Attach: []profile.Attachment{
			{Path: w.path("project/raw.duckdb"), FileName: "raw.duckdb", ReadOnly: true, Fields: map[string]any{"alias": "landing"}},
		}},
	}, w.target(""))
	w.equal([]string{"STAGE"}, w.hostReads) // and none of another target

	for fields, want := range map[string]string{
		"type: duckdb":                            "",
		"type: duckdb, path: ':memory:'":          "",
		"type: duckdb, path: ../warehouse.duckdb": w.path("warehouse.duckdb"),
		"type: duckdb, path: ~/host.duckdb":       w.path("home/host.duckdb"),
	} {
		w.single("home/.dbt", fields)
		w.equal(want, w.target("").DuckDB.Path)
	}
}

func TestPostgresTarget(t *testing.T) {
	w := newWorld(t)
	w.sample("home/.dbt")
	got := w.target("postgres")
	w.equal(&profile.Target{
		Name: "postgres", Type: "postgres",
		Public: map[string]any{"type": "postgres", "database": "shop", "schema": "café", "user": "ada", "role": "reader"},
		Postgres: &profile.Postgres{
			Host: "db.example.com", Port: 5432, User: "ada", Password: secret, Database: "shop", SSLMode: "verify-full",
			SSLRootCert: w.path("home/key.json"), Role: "reader", ApplicationName: "dbt", ConnectTimeout: 10 * time.Second,
		},
	}, got)
	w.wantNoSecret(got, *got.Postgres)
}

const postgres = "type: postgres, host: h, port: 5432, dbname: d, schema: s, "

func TestSecretVariablesStayOutOfPublic(t *testing.T) {
	w := newWorld(t)
	w.env["DBT_ENV_SECRET_X"] = secret
	w.single("home/.dbt", postgres+`user: "{{ env_var('DBT_ENV_SECRET_X') }}"`)
	got := w.target("")
	w.equal([]any{secret, "placeholder", 1}, []any{got.Postgres.User, got.Public["user"], len(got.Warnings)})

	for _, fields := range []string{"schema: %s", "settings: {TimeZone: %s}", "path: %s"} {
		w.single("home/.dbt", "type: duckdb, "+fmt.Sprintf(fields, `"{{ env_var('DBT_ENV_SECRET_X') }}"`))
		w.wantError(w.targetError(), "DBT_ENV_SECRET variable")
	}
}

func TestPasswordMayLookLikeJinja(t *testing.T) {
	w := newWorld(t)
	w.single("home/.dbt", postgres+`user: u, password: "a{{b{#"`)
	w.equal("a{{b{#", w.target("").Postgres.Password)
}

func TestBadTargetsAreRefusedByName(t *testing.T) {
	w := newWorld(t)
	for fields, want := range map[string]string{
		"path: x":                    "`type` is missing",
		"type: postgres.":            "adapter's name",
		"type: DuckDB":               "lower case",
		"type: duckdb, attach: a.db": "must be a list",
		"type: duckdb, attach: [" + strings.Repeat("{path: a},", 101) + "]": "limit",
		"type: duckdb, extensions: [" + strings.Repeat("a,", 1001) + "]":    "limit",
		"type: duckdb, threads: many":                                       "`threads`",
		"type: duckdb, path: ~/key.json":                                    "not a DuckDB database",
		`type: duckdb, path: "{{ env_var('UNSET') }}"`:                      `"UNSET" is not set`,
		`type: duckdb, path: "{{ var('x') }}"`:                              `"x" is not in --vars`,
		`type: duckdb, path: {{ env_var('X') }}`:                            "put quotes",
		postgres + "user: u, password: *" + secret:                          "invalid YAML",
		postgres + "user: u, password: !" + secret + " x":                   "tags",
		postgres + "user: u, pass: '{{ " + secret + " }}'":                  "not a template",
		postgres + "user: u, password: 0123":                                "`password` must be text",
		postgres + "user: u, pass: a, password: b":                          "mean the same",
		postgres + "user: u, sslmode: on":                                   "`sslmode`",
		postgres + "user: u, sslmode: always":                               "`sslmode`",
		postgres + "user: u, sslkey: " + secret:                             "`sslkey`",
		postgres + "user: u, port: 70000":                                   "`port`",
		postgres:                                                            "`user` is missing",
	} {
		w.single("home/.dbt", fields)
		w.wantError(w.targetError(), want)
	}
}

func TestYAMLIsReadAsPyYAMLReadsIt(t *testing.T) {
	w := newWorld(t)
	w.write("home/.dbt/profiles.yml", "\ufeff"+strings.ReplaceAll(`
a: &a {type: duckdb, schema: first}
b: &b {schema: second, threads: 2}
shop:
  outputs:
    default:
      threads: 3
      <<: [*a, *b]
      threads: 010 # octal, and the last of its name
      keep_open: off
      settings: {TimeZone: 'no', memory_limit: 1e3, http_retry_backoff: 1.5, calendar: 2020-01-02}
`, "\n", "\r\n"))
	w.equal(map[string]any{
		"type": "duckdb", "schema": "first", "threads": 8, "keep_open": false,
		"settings": map[string]any{"TimeZone": "no", "memory_limit": "1e3", "http_retry_backoff": 1.5, "calendar": "2020-01-02"},
	}, w.target("").Public)
}

func TestBadFilesAreRefused(t *testing.T) {
	w := newWorld(t)
	bomb := "a0: &a0 [x]\n"
	for i := 1; i < 10; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	for text, want := range map[string]string{
		"":                               "empty",
		"- shop":                         "not a mapping",
		"a: b\nshop:\n\toutputs: {}":     "line 3",
		"store: {}":                      `no profile named "shop"`,
		"shop: {target: dev}":            "no targets",
		"shop: {outputs: {dev: {}}}":     `no usable target "default"; it lists ["dev"]`,
		"shop: &loop [*loop]":            "limit",
		bomb:                             "limit",
		"#" + strings.Repeat("x", 1<<20): "limit",
	} {
		w.write("project/profiles.yml", text)
		w.wantError(w.targetError(), want)
	}
	w.must(os.Remove(w.path("project/profiles.yml")))
	w.must(syscall.Mkfifo(w.path("project/profiles.yml"), 0o600))
	w.wantError(w.targetError(), "not a regular file")
}

func FuzzUnpinnedProfileStaysInItsProject(f *testing.F) {
	sample, err := os.ReadFile("testdata/profiles.yml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(sample))
	f.Add("shop: {outputs: {a: {type: duckdb, path: out/../a.db, attach: [{path: ../b}]}}}")
	f.Fuzz(func(t *testing.T, text string) {
		w := newWorld(t)
		w.link("project/out", "../home")
		w.write("project/profiles.yml", text)
		p, err := profile.Load(w.lookup)
		if err != nil {
			return
		}
		p.Review()
		for _, name := range p.Targets() {
			target, err := p.Target(name)
			if err != nil {
				continue
			}
			if target.DuckDB == nil {
				t.Fatalf("accepted %v", target)
			}
			for _, db := range append(target.DuckDB.Attach, profile.Attachment{Path: target.DuckDB.Path}) {
				if db.Path != "" && !strings.HasPrefix(db.Path, w.path("project")+"/") {
					t.Errorf("accepted %s", db.Path)
				}
			}
		}
		w.equal([]string(nil), w.hostReads)
	})
}

func BenchmarkLoadAndTarget(b *testing.B) {
	w := newWorld(b)
	w.sample("project")
	w.must(w.lookup.Pins.Pin(w.load()))
	for b.Loop() {
		w.target("")
	}
}
