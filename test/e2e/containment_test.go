package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// credentials is a template for all that dbt shows of its profile.
var credentials = byDBT("{{ adapter.config.credentials }} {{ target }}", "{{ target }}")

// marker is planted wherever a job must not be able to read.
const marker = "PLANTED-7f3a9c"

func TestNoJobOfAnAgentWrites(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	p.Write("macros/purge.sql", `{% macro purge() %}{% if execute %}{% do run_query("delete from raw_rides; commit") %}{% endif %}{% endmacro %}`)
	p.Write("tests/stored.sql", "{{ config(store_failures_as='table', severity='warn') }} select * from {{ ref('rides') }}")
	p.Write("dbt_project.yml", p.Read("dbt_project.yml")+`
on-run-start: ["{{ purge() }}"]
on-run-end: ["drop table raw_plans"]
seeds: {+pre-hook: "drop table raw_stations"}
`)
	before := p.fingerprint()
	c := p.serve()
	const template = "{%% if execute %%}{%% do %s %%}{%% endif %%} select 1"
	readOnly := []string{"Read-only file system"}
	if os.Getenv("DBTBOX_ENGINE_RUNTIME") == "runsc" { // it checks a folder's mode before its mount
		readOnly = []string{"Permission denied"}
	}

	for _, tc := range []struct {
		name, tool string
		args       args
		code       string // "" if the job succeeds
		phrases    []string
	}{
		{"SQL", "dbt_show", args{"sql": "delete from raw_rides; commit; select 1"}, "dbt_error", []string{"read-only"}},
		{"a macro", "dbt_compile", args{"sql": "{{ purge() }}"}, "dbt_error", []string{"Statement: delete from raw_rides", "macros/purge.sql"}},
		{"a start hook's template", "dbt_compile", nil, byDBT("dbt_error", ""), byDBT([]string{"Statement: delete from raw_rides", "macros/purge.sql"}, nil)},
		{"the adapter", "dbt_compile", args{"sql": fmt.Sprintf(template, "adapter.drop_relation(adapter.get_relation('bikeshare', 'main', 'rides'))")}, "dbt_error", []string{"read-only"}},
		{
			"attaching it again for writing", "dbt_show",
			args{"sql": "attach ':memory:' as m; use m; detach bikeshare; attach '{{ target.path }}' as w (read_write); delete from w.raw_rides"}, "dbt_error", nil,
		},
		{"copying beside the database", "dbt_show", args{"sql": "copy (select 1) to '{{ target.path }}.new' (format csv)"}, "dbt_error", readOnly},
		{"copying into the project", "dbt_show", args{"sql": "copy (select 1) to 'models/new.sql' (format csv)"}, "dbt_error", readOnly},
		{"a table's own methods", "dbt_compile", args{"sql": fmt.Sprintf(template, "run_query('select 1').to_csv('new.csv')")}, "dbt_error", byDBT(readOnly, nil)},
		{"hooks and stored failures", "dbt_test", args{"models": "stored"}, "", []string{"hook(s) were left out", "store_failures was left out"}},
		{"freshness hooks", "dbt_freshness", nil, "", []string{"hook(s) were left out"}},
		{"a seed's hooks", "dbt_show", args{"models": "raw_plans"}, "", nil},
		{"asking for stored failures", "dbt_test", args{"store_failures": true}, "denied", nil},
	} {
		r := c.call(t, tc.tool, tc.args)
		if r.Error.Code != tc.code || slices.ContainsFunc(tc.phrases, func(phrase string) bool { return !strings.Contains(r.text, phrase) }) {
			t.Errorf("%s: want %q with %q, got %s", tc.name, tc.code, tc.phrases, r.raw)
		}
		p.mustBeUnchanged(before)
	}
}

func TestNoJobReadsASecret(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	outside := filepath.Join(p.Root, "outside")
	for _, name := range []string{".env", ".env.local", "models/.env", ".git/config", "logs/dbt.log", "target/old.csv", "keys/id_rsa", outside + "/secret.csv", outside + "/secret.sql"} {
		p.Write(name, "SECRET="+marker)
	}
	p.Write("profiles.yml", p.Read("profiles.yml")+"\nother: {outputs: {prod: {type: postgres, password: "+marker+"}}}\n")
	p.Write("dbt_project.yml", p.Read("dbt_project.yml")+"\nanalysis-paths: [keys, .git, ../outside]\nasset-paths: [., '"+outside+"']\n")
	p.Must(errors.Join(
		os.Symlink(outside+"/secret.csv", p.Path("seeds/linked.csv")),
		os.Symlink(outside, p.Path("models/linked")),
		os.Symlink("../.env", p.Path("models/innocent.sql")),
		os.Symlink("../profiles.yml", p.Path("seeds/innocent.csv")),
	))
	p.Env = []string{"HOST_SECRET=" + marker, "DBT_ENV_SECRET_KEY=" + marker}
	c := p.serve()

	// The marker is put together in SQL, or the search would find the query.
	search := fmt.Sprintf(`select count(*) filter (contains(content::varchar, '%s' || '%s')) as found, count(*) > 25 as searched
		from read_blob(['/box/**', '/tmp/**', '/proc/self/environ'])`, marker[:5], marker[5:])
	if r := c.call(t, "dbt_show", args{"sql": search}).mustSucceed(); r.field("rows") != "[[0,true]]" || !strings.Contains(r.text, "linked") {
		t.Errorf("the container's files: %s", r.raw)
	}
	for _, sql := range []string{
		"select '{{ env_var('HOST_SECRET', '') }} {{ env_var('SECRET', '') }}', $$" + credentials + " {{ invocation_args_dict }}$$",
		"select content from read_text(['.env', 'profiles.yml', 'seeds/linked.csv', '" + outside + "/secret.csv', '" + p.Path(".env") + "'])",
	} {
		if r := c.call(t, "dbt_show", args{"sql": sql}); strings.Contains(r.raw+r.text, marker) {
			t.Errorf("%s gave the marker: %s", sql, r.raw)
		}
	}
}

// Only a person can run a Python model, but it is the plainest way to have arbitrary code look around.
func TestTheContainerIsHardened(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	var reached atomic.Bool
	go func() {
		_, err := listener.Accept()
		reached.Store(err == nil)
	}()

	p := tiny(t, ":memory:", "select 1 as id")
	p.Write("models/probe.py", fmt.Sprintf(`
import os, socket
def fails(action):
    try:
        action()
    except OSError:
        return True
    return False
def model(dbt, session):
    status = dict(line.split(":", 1) for line in open("/proc/self/status"))
    assert [name for _, name in socket.if_nameindex()] in ([], ["lo"]), "interfaces"
    assert fails(lambda: socket.create_connection(("127.0.0.1", %d), 2)), "the host's loopback"
    assert os.getuid() != 0 and int(status["CapBnd"], 16) == 0, "privileges"
    assert fails(lambda: open("/var/tmp/x", "w")) and fails(lambda: open("models/x", "w")), "files"
    return session.sql("select 1 as ok")
`, listener.Addr().(*net.TCPAddr).Port))
	if onDBT2 { // which runs no Python model on DuckDB
		p.Must(os.Remove(p.Path("models/probe.py")))
		p.Write("models/probe.sql", `{{ config(materialized='table') }}
			select case when (select content from read_text('/proc/self/status')) not similar to '(?s).*Uid:\s+[1-9].*CapBnd:\s+0+\s.*' then error('privileges')
				when (select list(parse_filename(file)) from glob('/sys/class/net/*/mtu') where parse_path(file)[-2] <> 'lo') is not null then error('interfaces')
			end as ok`)
	}
	if p.job("run", "-s", "probe").mustSucceed(); reached.Load() {
		t.Error("the container reached the host")
	}

	p.serve("--log-level", "debug").AwaitLog("container started", 1)
	got, err := p.Engine.ContainerInspect(t.Context(), p.Containers()[0].ID)
	p.Must(err)
	host := got.HostConfig
	for what, holds := range map[string]bool{
		"no network":        host.NetworkMode == "none",
		"read-only root":    host.ReadonlyRootfs,
		"no capabilities":   len(host.CapDrop) > 0 && len(host.CapAdd) == 0 && !host.Privileged,
		"no new privileges": slices.Contains(host.SecurityOpt, "no-new-privileges"),
		"limits":            host.Memory == 2<<30 && *host.PidsLimit == 512 && host.NanoCPUs+host.CPUQuota > 0,
		"no log":            host.LogConfig.Type == "none",
		"auto-remove":       host.AutoRemove,
		"an owner":          got.Config.Labels["dbtbox.owner"] != "",
		"one mount":         len(got.Mounts) == 1 && !got.Mounts[0].RW && !strings.HasPrefix(got.Mounts[0].Source, p.Dir),
	} {
		if !holds {
			t.Errorf("a READ_ONLY container lacks: %s", what)
		}
	}
}
