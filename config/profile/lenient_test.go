package profile_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/config/profile"
)

func TestAKeyThatDbtIgnoresIsIgnoredWithAWarning(t *testing.T) {
	w := newWorld(t)
	for _, given := range []string{
		"type: duckdb",
		postgres + "user: u",
		"type: snowflake, database: d, schema: s, account: a, user: u, password: p",
		"type: bigquery, project: p, dataset: d, method: oauth",
		"type: databricks, schema: s, host: h, http_path: p, token: t",
		"type: redshift, database: d, schema: s, host: h, user: u, password: p",
	} {
		w.single("home/.dbt", given+", old_token: "+secret+`, "password:`+secret+`"`)
		got := w.target("")
		w.equal([]string{"dbt-" + got.Type + " ignores the target's `old_token`, a key that is not a plain name, and so does dbtbox"}, got.Warnings)
		w.wantNoSecret(got.Public)
		if got.Remote != nil {
			login, err := got.Remote.Login("/keys")
			w.must(err)
			w.wantNoSecret(login.Fields)
		}
	}
}

func TestAnIgnoredKeyThatSaysReadOnlyStopsABuild(t *testing.T) {
	w := newWorld(t)
	w.lookup.Lenient = true
	for _, key := range []string{"read_only: true", "readonly: 'yes'", "access_mode: READ_ONLY"} {
		w.single("home/.dbt", postgres+"user: u, "+key)
		got := w.target("")
		w.must(got.Refusal)
		w.wantError(got.BuildRefusal, "for safety")
	}
	w.single("home/.dbt", postgres+"user: u, read_only: false")
	w.must(w.target("").BuildRefusal)
}

func TestARefusedTargetKeepsItsNamesAndNothingElse(t *testing.T) {
	const unset = `"{{ env_var('UNSET') }}"`
	w := newWorld(t)
	w.lookup.Lenient, w.env["DBT_ENV_SECRET_X"] = true, secret
	for given, want := range map[string]fields{
		postgres + "user: u, threads: 2, password: " + secret + ", sslmode: " + unset: {
			"type": "postgres", "database": "d", "schema": "s", "user": "u", "threads": 2,
			"host": "placeholder.invalid", "port": 5432, "password": "placeholder",
		},
		"type: duckdb, path: a/shop.v2.duckdb, schema: s, threads: many": {"type": "duckdb", "path": "/no-warehouse/shop.duckdb", "schema": "s"},
		`type: duckdb, path: "{{ env_var('DBT_ENV_SECRET_X') }}"`:        {"type": "duckdb", "path": "/no-warehouse/placeholder.duckdb"},
		"type: bigquery, dataset: " + unset: {
			"type": "bigquery", "database": "placeholder", "schema": "placeholder", "method": "oauth-secrets", "token": "placeholder",
		},
	} {
		w.single("home/.dbt", given)
		got := w.target("")
		w.equal(want, got.Public)
		w.wantError(got.Refusal, `target "dev"`)
		w.equal([]bool{true, true, true}, []bool{got.DuckDB == nil, got.Postgres == nil, got.Remote == nil})
		guessed := want["database"] == "placeholder" || want["path"] == "/no-warehouse/placeholder.duckdb"
		w.equal(guessed, strings.Contains(strings.Join(got.Warnings, " "), "`database` is not known"))
	}
	w.single("project", postgres+"user: u")
	w.equal(true, errors.Is(w.targetError(), profile.ErrUntrusted))
}

func TestAnAgentsVarsSetOnlyTheSchema(t *testing.T) {
	const v = `"{{ var('v', 'usual') }}"`
	w := newWorld(t)
	w.lookup.Vars = "{v: mine}"
	for _, given := range []string{
		"type: duckdb, path: " + v,
		"type: duckdb, attach: [{path: " + v + "}]",
		postgres + "user: u, host: " + v,
		postgres + "user: " + v,
		postgres + "user: u, role: " + v,
		postgres + "user: u, dbname: " + v,
		postgres + `user: u, schema: "{{ env_var(var('v'), 'a') }}"`,
	} {
		w.single("home/.dbt", given)
		w.lookup.OperatorVars = false
		w.wantError(w.targetError(), "for safety")
		w.lookup.OperatorVars = true
		w.must(w.targetError())
	}
	w.lookup.OperatorVars = false
	w.write("home/.dbt/profiles.yml", "shop: {target: "+v+", outputs: {mine: {type: duckdb}}}")
	w.wantError(w.targetError(), "for safety")

	w.single("home/.dbt", "type: snowflake, database: d, account: a, user: u, password: p, schema: "+v)
	w.equal("mine", w.target("").Public["schema"])
	_, err := w.target("").Remote.Login("/keys")
	w.wantError(err, "for safety")

	w.single("home/.dbt", postgres+"user: u, schema: "+v)
	w.equal("mine", w.target("").Public["schema"])
	for vars, want := range map[string]string{
		`{v: "a'; drop"}`:                  "plain name",
		`{v: "{{ env_var('PASSWORD') }}"}`: "holds a template",
		`{v: 12:30}`:                       "needs quotes",
	} {
		w.lookup.Vars = vars
		w.wantError(w.targetError(), want)
	}
}

func TestATargetsTemplatesAreLimited(t *testing.T) {
	w := newWorld(t)
	w.single("home/.dbt", "type: duckdb, unused: ["+strings.Repeat("'{{ 1 }}',", 101)+"]")
	w.wantError(w.targetError(), "100 templates")
}

func TestNoTemplateSeesASecretsValue(t *testing.T) {
	w := newWorld(t)
	w.env["DBT_ENV_SECRET_X"] = secret
	password := func(template string) { w.single("home/.dbt", postgres+`user: u, password: "`+template+`"`) }
	password("a{{ env_var('DBT_ENV_SECRET_X') | replace('hunter', 'x') }}")
	w.equal("a"+secret, w.target("").Postgres.Password)
	password("{{ env_var('DBT_ENV_SECRET_X') | lower }}")
	w.wantError(w.targetError(), "use the variable as it is")
	password("{{ 'ab' | reverse }}") // dbt would render it, so it is no literal password
	w.wantError(w.targetError(), "not a template")
}
