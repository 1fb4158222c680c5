package tools

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

// newRemoteRig has a Snowflake profile, and containers that fail with the login that they get.
func newRemoteRig(t *testing.T, readTarget string, login *string) *runnertest.Rig {
	cfg := runnertest.Config(t)
	cfg.ProfilesDir, cfg.ReadTarget, cfg.Targets = t.TempDir(), readTarget, []string{"prod"}
	const common = "type: snowflake, account: a, user: u, database: d"
	runnertest.Write(t, cfg.ProfilesDir, "profiles.yml", fmt.Sprintf(`shop:
  target: dev
  outputs:
    dev: {%[1]s, schema: s, password: secret-of-dev}
    prod: {%[1]s, schema: s, password: secret-of-prod}
    reader: {%[1]s, schema: other, password: secret-of-reader}
    mfa: {%[1]s, schema: s, authenticator: username_password_mfa}
`, common))
	connect := func(call *sandboxtest.Call) any {
		call.Exchange("warehouse", nil)
		*login += string(call.Exchange("login", nil))
		call.Log(*login)
		return sandboxtest.Reply{Warnings: []string{*login}, Error: map[string]string{"code": "dbt_error", "message": *login}}
	}
	load := func(call *sandboxtest.Call) any {
		connect(call) // a parse gets nothing by asking
		if text := fmt.Sprint(call.Args, *login); strings.Contains(text, "secret-of") {
			t.Errorf("a parse has %s", text)
		}
		return sandboxtest.Reply{}
	}
	engine := &sandboxtest.Engine{Ops: map[string]sandboxtest.Handler{"load": load, "show": connect, "execute": connect, "connect": func(*sandboxtest.Call) any {
		return sandboxtest.Reply{Error: map[string]string{"code": "dbt_error", "message": "turned down"}}
	}}}
	return runnertest.New(t, engine, runner.Options{Config: cfg, Tools: All()})
}

func TestWhichLoginAJobGets(t *testing.T) {
	for _, tt := range []struct{ readTarget, tool, args, secret, says string }{
		{"", "dbt_show", `{"sql": "select 1"}`, "", "set read_target"},
		{"reader", "dbt_show", `{"sql": "select 1"}`, "", "builds elsewhere"},
		{"reader", "dbt_show", `{"sql": "select 1", "target": "dev"}`, "", "builds elsewhere"},
		{"reader", "dbt_show", `{"sql": "select 1", "target": "prod"}`, "", "Only the read_target"},
		{"misspelt", "dbt_show", `{"sql": "select 1"}`, "", "or correct its name"},
		{"misspelt", "dbt_show", `{"sql": "select 1"}`, "", `lacks the read_target "misspelt"`},
		{"mfa", "dbt_show", `{"sql": "select 1"}`, "", "`authenticator`"},
		{"reader", "dbt_run", `{}`, "secret-of-dev", ""},
		{"", "dbt_run", `{"target": "prod"}`, "secret-of-prod", ""},
	} {
		t.Run(tt.readTarget+" "+tt.tool+" "+tt.args, func(t *testing.T) {
			var login, shown string
			rig := newRemoteRig(t, tt.readTarget, &login)
			result, err := rig.Operator().Run(t.Context(), runner.Request{Tool: tt.tool, Args: []byte(tt.args), Progress: func(e runner.Event) { shown += e.Text }})
			if err != nil {
				t.Fatal(err)
			}
			if !strings.Contains(login, tt.secret) || tt.secret == "" && login != "" {
				t.Errorf("the job got the login %q, want %q", login, tt.secret)
			}
			shown += fmt.Sprint(result.Error.Message, result.Error.Hint, result.Warnings)
			if !strings.Contains(shown, tt.says) || strings.Contains(shown, "secret-of") || strings.Contains(shown, rig.Config.ProfilesDir) {
				t.Errorf("want %q, and neither a secret nor a path, in: %s", tt.says, shown)
			}
		})
	}
}

func TestTheReadTargetServesPostgresToo(t *testing.T) {
	cfg := runnertest.Config(t)
	cfg.ProfilesDir, cfg.ReadTarget = t.TempDir(), "reader"
	const common = "type: postgres, host: 127.0.0.1, port: 1, dbname: d, schema: s"
	runnertest.Write(t, cfg.ProfilesDir, "profiles.yml", fmt.Sprintf("shop: {target: dev, outputs: {dev: {%[1]s, user: owner}, reader: {%[1]s, user: viewer}}}", common))
	var loaded string
	engine := &sandboxtest.Engine{Ops: map[string]sandboxtest.Handler{"load": func(call *sandboxtest.Call) any {
		loaded = fmt.Sprint(call.Args)
		return sandboxtest.Reply{Error: map[string]string{"code": "dbt_error", "message": "enough"}}
	}}}
	rig := runnertest.New(t, engine, runner.Options{Config: cfg, Tools: All()})
	for tool, user := range map[string]string{"dbt_test": "user:viewer", "dbt_run": "user:owner"} {
		if _, err := rig.Operator().Run(t.Context(), runner.Request{Tool: tool}); err != nil || !strings.Contains(loaded, user) {
			t.Errorf("%s: want %s in %s (%v)", tool, user, loaded, err)
		}
	}
}

func TestATokenWithItsOwnReadTargetGetsNoOtherLogin(t *testing.T) {
	rig := newRemoteRig(t, "dev", new(string))
	rig.Config.HTTP.Tokens = []config.Token{{Name: "own", ReadTarget: "reader"}, {Name: "plain"}}
	rig.Fake.Ops["connect"] = func(call *sandboxtest.Call) any {
		_, whose, _ := strings.Cut(string(call.Exchange("login", nil)), "secret-of-")
		return sandboxtest.Reply{Error: map[string]string{"code": "dbt_error", "message": "held " + whose[:3]}}
	}
	for _, tt := range []struct{ token, target, says string }{
		{"own", "", "held rea"},
		{"plain", "", "held dev"},
		{"own", "dev", "held rea"},
		{"own", "prod", "not one that the operator allows"},
		{"plain", "reader", "not one that the operator allows"},
	} {
		result, err := rig.Agent(tt.token).Run(t.Context(), runner.Request{Tool: "dbt_show", Args: fmt.Appendf(nil, `{"sql": "select 1", "target": %q}`, tt.target)})
		if err != nil || !strings.Contains(result.Error.Message, tt.says) {
			t.Errorf("%+v: got %v, %v", tt, result.Error, err)
		}
	}
}

func TestOnlyTheConnectorHasTheLoginOfARead(t *testing.T) {
	const reply = `{"rows": [[1]]}` + "\n"
	var jobs []string
	logins, statements := make(chan string, 9), make(chan string, 9)
	rig := newRemoteRig(t, "reader", new(string))
	rig.Fake.Ops["show"] = func(call *sandboxtest.Call) any {
		call.Exchange("warehouse", nil)
		jobs = append(jobs, string(call.Exchange("login", nil))+string(call.Exchange("statement", []byte(`{"sql": "select 1", "timeout": 9}`+"\n"))))
		return sandboxtest.Reply{}
	}
	rig.Fake.Ops["connect"] = func(call *sandboxtest.Call) any {
		logins <- string(call.Exchange("login", nil))
		if mounts := call.Box.Spec.Mounts; len(mounts) != 1 || len(rig.Fake.Calls("load")) != 1 {
			t.Errorf("the connector has the mounts %v, or has loaded the project", mounts)
		}
		for range 2 {
			statements <- string(call.Exchange("client", []byte(reply)))
		}
		<-call.Box.Ended()
		return nil
	}
	for i := range 2 {
		result := rig.AsAgent("dbt_show", `{"sql": "select 1"}`)
		if len(jobs) <= i || jobs[i] != reply {
			t.Fatalf("the jobs got %q, and the error is %v", jobs, result.Error)
		}
		if got, want := <-statements, `{"request":{"sql":"select 1","timeout":9},"job":"`+result.JobID+`","timeout":300,"restricted":true}`+"\n"; got != want {
			t.Errorf("the connector got %q, want %q", got, want)
		}
	}
	if login := <-logins; !strings.Contains(login, "secret-of-reader") || len(logins) > 0 {
		t.Errorf("the connector got the login %q, and %d more", login, len(logins))
	}
}
