package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const greeter = `
from dbt.adapters.duckdb.plugins import BasePlugin
class Plugin(BasePlugin):
    def initialize(self, config):
        self.word = config.get("word", "hello")
    def configure_cursor(self, cursor):
        cursor.execute(f"set variable {self.name} = '{self.word}'")
`

func TestADuckDBProjectReadsAndWritesItsFilesAsInPlainDBT(t *testing.T) {
	t.Parallel()
	const secret = "planted-secret"
	p := tiny(t, "../data/made/dev.duckdb", `{{ config(materialized='external', post_hook="copy {{ this }} to 'out/parts' (partition_by n)") }}
		select a.n + b.n as n, length(getvariable('vault')) as hidden from '../data/nba/a.csv' as a, 'own/b.csv' as b`)
	p.Edit(filepath.Join(p.Home, ".dbt/profiles.yml"), "type: duckdb", `type: duckdb, external_root: ../data/made, extensions: [parquet, {name: json, repo: core}],
  module_paths: [lib], plugins: [{module: greeter}, {module: greeter, alias: vault, config: {word: `+secret+`}}], settings: {max_execution_time: 0}`)
	p.Write("lib/greeter.py", greeter)
	p.Write("models/astray.sql", "{{ config(materialized='external', location='elsewhere.csv') }} select 1 as n")
	p.Write("models/lost.sql", "{{ config(materialized='external', location='/tmp/lost.csv') }} select 1 as n")
	p.Write("../data/nba/a.csv", "n\n40\n")
	p.Write("../data/unlisted.csv", secret)
	p.Write("own/b.csv", "n\n2\n")
	p.Write("huge.csv", "")
	p.Must(os.Truncate(p.Path("huge.csv"), 1200<<20))
	for _, closed := range []string{"huge.csv", "own/b.csv"} { // so that they can't be linked
		p.Must(os.Chmod(p.Path(closed), 0o600))
	}
	p.Write("../config.yaml", "data_dirs: [data/nba]\noutput_dirs: [data/made, project/out]")
	p.Env = append(p.Env, "DBTBOX_CONFIG="+p.Path("../config.yaml"))

	built := p.job("run").mustFail("dbt_error", "output_dirs")
	if !strings.Contains(built.raw, "Read-only file system") || !strings.Contains(built.raw, "would vanish") {
		t.Errorf("a write elsewhere did not fail: %s", built.raw)
	}
	if !strings.HasPrefix(p.Read("../data/made/m.parquet"), "PAR1") || p.Read("out/parts/n=42/data_0.csv") != "hidden\n14\n" {
		t.Error("the files are not the model's")
	}
	if version := p.Read("../data/made/dev.duckdb")[12]; version != 64 {
		t.Errorf("the storage version is %d, and not DuckDB 1.0's", version)
	}

	before := p.fingerprint()
	read := p.job("show", "--inline", `select (select n from m), (select n from 'out/parts/*/*.csv'), getvariable('greeter'), getvariable('vault'),
		(select count(*) from glob('../data/*.csv')), (select count(*) from read_text('/tmp/profile/*') where content like '%planted-%')`).mustSucceed()
	if rows := read.field("rows"); rows != `[[42,42,"hello",null,0,0]]` || !strings.Contains(read.raw, "For safety") {
		t.Errorf("rows = %s in %s", rows, read.raw)
	}
	p.job("show", "--inline", "copy (select 1) to 'out/x.csv'").mustFail("dbt_error", "read-only")
	p.mustBeUnchanged(before)
}
