package profile_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/config/profile"
)

func TestWhatHoldsNoSecretReachesEveryJob(t *testing.T) {
	for given, want := range map[string]fields{
		"settings: {Some_Switch: on, max_execution_time: 50, explain_output: all}": {
			"settings": fields{"Some_Switch": true, "max_execution_time": 50, "explain_output": "all"},
		},
		"plugins: [{module: udfs, alias: u, config: {scale: 2}}]": {
			"plugins": []any{fields{"module": "udfs", "alias": "u", "config": fields{"scale": 2}}},
		},
		"extensions: [parquet, {name: h3, repo: community}, {name: a, repo: 'https://t@h'}, /x/b.duckdb_extension]": {
			"extensions": []any{"parquet", fields{"name": "h3", "repo": "community"}, "a", "b"},
		},
		"external_root: ../out, filesystems: [{fs: memory}]": {"external_root": "../out", "filesystems": []any{fields{"fs": "memory"}}},
		"retries: {query_attempts: 2}, keep_open: false":     {"retries": fields{"query_attempts": 2}, "keep_open": false},
		"secrets: [], extension_repositories: [example.com]": {},
	} {
		for _, dir := range []string{"home/.dbt", "project"} {
			w := newWorld(t)
			w.single(dir, "type: duckdb, path: a.duckdb, "+given)
			target := w.target("")
			want["type"] = "duckdb"
			w.equal(want, target.Public)
			w.equal(&profile.DuckDB{Path: w.path("project/a.duckdb"), FileName: "a.duckdb"}, target.DuckDB)
		}
	}
}

func TestOnlyALoginHasWhatMayBeASecretOfALocalDatabase(t *testing.T) {
	for given, hosts := range map[string]string{
		"secrets: [{type: s3, endpoint: '127.0.0.1:9', key_id: k, secret: %s}]":                  "127.0.0.1:9",
		"secrets: [{type: azure, connection_string: %s}]":                                        "",
		"settings: {s3_access_key_id: k, s3_secret_access_key: %s, s3_endpoint: '127.0.0.1:9'}":  "127.0.0.1:9",
		"settings: {unheard_of: %s}":                                                             "",
		"config_options: {http_proxy_password: %s}":                                              "",
		"settings: {s3_endpoint: 'https://u:%s@h'}":                                              "",
		"plugins: [{module: mine, config: {harmless_name: [%s]}}]":                               "",
		"plugins: [{module: excel, config: {s3_secret_access_key: %s}}]":                         "",
		"filesystems: [{fs: s3, secret: %s, client_kwargs: {endpoint_url: 'http://s3.test:9'}}]": "s3.test:9",
		"attach: [{path: 'dbname=a password=%s', type: postgres}]":                               "",
		"attach: [{path: 'ducklake:postgres:password=%s'}]":                                      "",
		"attach: [{path: 'md:other?motherduck_token=%s'}]":                                       "*.motherduck.com:443",
		"external_root: 's3://b/?s3_secret_access_key=%s'":                                       "",
	} {
		t.Run(given, func(t *testing.T) {
			w := newWorld(t)
			entry := "type: duckdb, path: a.duckdb, " + fmt.Sprintf(given, secret)
			w.single("home/.dbt", entry)
			target := w.target("")
			w.wantNoSecret(target.Public, target.DuckDB)
			if target.Remote != nil || target.DuckDB.Path != w.path("project/a.duckdb") || !strings.Contains(target.DuckDB.Withheld, "For safety") {
				t.Errorf("reads lack the file or the warning: %+v", target.DuckDB)
			}
			login, err := target.DuckDB.Remote.Login("/keys")
			w.must(err)
			w.equal(hosts, strings.Join(login.Hosts, " "))
			if !strings.Contains(fmt.Sprint(login.Fields), secret) {
				t.Errorf("a build lacks it: %v", login.Fields)
			}
		})
	}
}

func TestALocalDatabaseIsReadWithoutTheVariablesOfItsLogin(t *testing.T) {
	const unset = `"{{ env_var('UNSET') }}"`
	w := newWorld(t)
	w.single("home/.dbt", "type: duckdb, path: a.duckdb, secrets: [{type: s3, secret: "+unset+"}], "+
		"settings: {s3_secret_access_key: "+unset+", memory_limit: 1GB}")
	target := w.target("")
	w.equal(fields{"memory_limit": "1GB"}, target.Public["settings"])
	_, err := target.DuckDB.Remote.Login("/keys")
	w.wantError(err, `"UNSET" is not set`)

	w.single("home/.dbt", "type: duckdb, settings: {enable_external_access: "+unset+"}")
	w.wantError(w.targetError(), `"UNSET" is not set`)
}

func TestAttachmentsKeepTheirOptions(t *testing.T) {
	w := newWorld(t)
	w.single("home/.dbt", `type: duckdb, path: 'md:shop', motherduck_token: t, attach: [
      {path: a.duckdb, options: {BLOCK_SIZE: 16384, read_write: true}}, {path: 'ducklake:lake/c.ducklake', options: {data_path: lake}}]`)
	w.equal([]profile.Attachment{
		{Path: w.path("project/a.duckdb"), FileName: "a.duckdb", Fields: fields{"options": fields{"block_size": 16384}}},
		{Address: "ducklake:lake/c.ducklake", Fields: fields{"options": fields{"data_path": "lake"}}},
	}, w.target("").Remote.Local.Attach)
}

func TestModulePathsLeadOutOfAProjectOnlyOnTheOperatorsWord(t *testing.T) {
	w := newWorld(t)
	w.link("project/out", "../home")
	w.single("home/.dbt", "type: duckdb, module_paths: [lib, ../shared]")
	w.equal([]string{w.path("project/lib"), w.path("shared")}, w.target("").DuckDB.ModulePaths)
	w.single("home/.dbt", "type: duckdb, module_paths: [out]")
	w.wantError(w.targetError(), "leads out")
	for _, given := range []string{"module_paths: [out]", "module_paths: [../home]", "module_paths: [.venv]", "settings: {my_token: t}"} {
		w.single("project", "type: duckdb, "+given)
		if err := w.targetError(); !errors.Is(err, profile.ErrUntrusted) {
			t.Errorf("%s: %v", given, err)
		}
	}
}
