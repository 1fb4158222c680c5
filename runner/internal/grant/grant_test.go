package grant

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/sandbox"
)

// Each case compares the whole grant, so a new field can't be granted without a word here.
func TestAGrantIsExactlyThis(t *testing.T) {
	data, err := hostpath.Projects{}.Classify("/nowhere/data")
	if err != nil {
		t.Fatal(err)
	}
	spec := func(memory int64) box.Spec {
		return box.Spec{
			Spec: sandbox.Spec{
				Runtime: "runsc", Limits: sandbox.Limits{Memory: memory, Scratch: 3, CPUs: 4, Processes: 5},
				Mounts: []sandbox.Mount{{Source: "/nowhere/data", Target: "/nowhere/data"}},
			},
			Links: map[string]string{"work/data": "/nowhere/data"},
		}
	}
	read := Grant{
		Project: "work/shop", Target: "dev", Services: protocol.Warehouse | protocol.Cache, Reuse: true,
		Timeout: 5 * time.Minute, MemorySetting: "limits.memory", Box: spec(1),
	}
	build := Grant{
		Project: "work/shop", Target: "dev", Write: true, Login: true, Services: protocol.Warehouse | protocol.Cache,
		Timeout: 24 * time.Hour, MemorySetting: "limits.execution_memory", Box: spec(2),
	}
	build.Box.Outputs = []string{"target", "spill"}
	install := Grant{Services: protocol.Packages, Timeout: 24 * time.Hour, MemorySetting: "limits.execution_memory", Box: spec(2)}
	install.Box.Mounts, install.Box.Links = nil, nil
	connector := Grant{Login: true, Services: protocol.Warehouse, Timeout: 24 * time.Hour, MemorySetting: "limits.memory", Box: spec(1)}
	connector.Box.Mounts, connector.Box.Links = nil, nil
	but := func(g Grant, change func(*Grant)) Grant {
		change(&g)
		return g
	}
	restricted := func(target string) func(*Grant) {
		return func(g *Grant) {
			g.Target, g.InPlaceOf, g.Restricted, g.Login, g.Connect = target, "dev", true, true, true
		}
	}

	for name, tt := range map[string]struct {
		purpose           Purpose
		asked, readTarget string
		own               string
		want              Grant
		connect, denied   bool
	}{
		"a read":                         {want: read},
		"a build":                        {purpose: Build, want: build},
		"an install":                     {purpose: Install, asked: "prod", want: install},
		"a connector":                    {purpose: Connect, connect: true, want: connector},
		"a read that may connect":        {connect: true, want: but(read, func(g *Grant) { g.Connect = true })},
		"a build beside that":            {purpose: Build, connect: true, want: build},
		"an allowed target":              {asked: "ci", want: but(read, func(g *Grant) { g.Target = "ci" })},
		"a read of another target":       {asked: "prod", denied: true},
		"a build of another target":      {purpose: Build, asked: "prod", denied: true},
		"a read_target":                  {readTarget: "agent", want: but(read, restricted("agent"))},
		"a token's own":                  {readTarget: "agent", own: "prod", want: but(read, restricted("prod"))},
		"a token's own and another":      {own: "agent", asked: "ci", connect: true, denied: true},
		"a token's own that isn't there": {readTarget: "agent", own: "absent", denied: true},
		"a read_target and another":      {readTarget: "agent", asked: "ci", want: but(read, func(g *Grant) { g.Target = "ci" })},
		"a read_target that isn't there": {readTarget: "absent", connect: true, want: but(read, func(g *Grant) { g.Lacks = "absent" })},
		"a build beside a read_target":   {purpose: Build, readTarget: "agent", want: build},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := &config.Config{Targets: []string{"ci"}, ReadTarget: tt.readTarget, Connect: tt.connect}
			cfg.Engine.Runtime = "runsc"
			cfg.Limits.Memory, cfg.Limits.ExecutionMemory, cfg.Limits.Scratch, cfg.Limits.CPUs, cfg.Limits.Processes = 1, 2, 3, 4, 5
			got, err := For(Request{
				Config: cfg, Purpose: tt.purpose, Project: "/nowhere/shop", DataDirs: []hostpath.Operator{data.(hostpath.Operator)},
				Target: tt.asked, OwnTarget: tt.own, DefaultTarget: "dev", Targets: []string{"dev", "ci", "prod", "agent"},
			})
			if (err != nil) != tt.denied || tt.denied && fault.CodeOf(err) != fault.Denied {
				t.Fatalf("the error is %v", err)
			}
			if diff := cmp.Diff(tt.want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestAParseForAnotherTargetGetsNoWayToAWarehouse(t *testing.T) {
	for _, purpose := range []Purpose{Read, Build} {
		own, err := For(Request{
			Config: &config.Config{ReadTarget: "agent", Connect: true}, Purpose: purpose,
			DefaultTarget: "dev", Targets: []string{"dev", "prod", "agent"},
		})
		if err != nil {
			t.Fatal(err)
		}
		want := Grant{Target: "prod", Services: protocol.Cache, Timeout: own.Timeout, MemorySetting: own.MemorySetting, Project: own.Project, Box: own.Box}
		if diff := cmp.Diff(want, own.ParseOnly("prod")); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
	}
}
