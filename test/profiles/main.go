// Command profiles prints dbtbox's reading of each case that compare.py writes to it, one line of JSON for each.
package main

import (
	"bufio"
	"encoding/json"
	"log"
	"os"

	"github.com/dbtbox/dbtbox/config/jinja"
	"github.com/dbtbox/dbtbox/config/profile"
)

// A request is for a target, or else for a lone template.
type request struct {
	Project, Profiles, Profile, Target, Vars string
	Template                                 string
	Env                                      map[string]string
	Warnings                                 bool // only those are wanted, even of a target that is refused
}

func (r request) env(name string) (string, bool) {
	v, ok := r.Env[name]
	return v, ok
}

func (r request) read() (any, error) {
	if r.Profile == "" {
		return jinja.Render(r.Template, r.env)
	}
	p, err := profile.Load(profile.Lookup{
		ProjectDir: r.Project, ProfilesDir: r.Profiles, Home: r.Profiles, Name: r.Profile,
		Env: r.env, Vars: r.Vars, OperatorVars: true, Lenient: r.Warnings,
	})
	if err != nil {
		return nil, err
	}
	t, err := p.Target(r.Target)
	if err != nil {
		return nil, err
	}
	if r.Warnings {
		return t.Warnings, nil
	}
	reading := map[string]any{"public": t.Public, "duckdb": t.DuckDB, "postgres": t.Postgres}
	remote := t.Remote
	switch {
	case t.Postgres != nil:
		reading["password"] = t.Postgres.Password
	case t.DuckDB != nil:
		remote = t.DuckDB.Remote
	default:
		reading["local"] = remote.Local
	}
	if remote != nil {
		login, err := remote.Login(r.Profiles)
		if err != nil {
			return nil, err
		}
		reading["login"] = login.Fields
	}
	return reading, nil
}

func main() {
	in, out := json.NewDecoder(bufio.NewReader(os.Stdin)), json.NewEncoder(os.Stdout)
	for in.More() {
		var r request
		if err := in.Decode(&r); err != nil {
			log.Fatal(err)
		}
		value, err := r.read()
		reply := map[string]any{"value": value}
		if err != nil {
			reply = map[string]any{"error": err.Error()}
		}
		if err := out.Encode(reply); err != nil {
			log.Fatal(err)
		}
	}
}
