// Demo shows dbtbox at work, as `make demo`. A person builds a copy of the example project as
// production; then an agent, played by a real MCP client, explores it from an empty schema,
// edits it and has the edit reviewed.
// It fails if any step doesn't end as told.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	database = "bikeshare.duckdb"
	model    = "models/staging/stg_rides.sql"
	filter   = "where status <> 'cancelled'"
)

type args = map[string]any

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	root, err := os.MkdirTemp("", "dbtbox-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	d, err := newDemo(root)
	if err != nil {
		return err
	}

	heading("A person builds production, in the sandbox")
	fmt.Println("$ dbtbox build --target prod")
	if err := d.build(ctx); err != nil {
		return err
	}
	built, err := os.ReadFile(d.path(database))
	if err != nil {
		return err
	}
	if err := d.agent(ctx); err != nil {
		return err
	}
	if now, err := os.ReadFile(d.path(database)); err != nil || !bytes.Equal(now, built) {
		return errors.Join(errors.New("the database has changed"), err)
	}
	heading("The database is byte for byte what the person built")
	return nil
}

// A demo is a copy of the example, with a state folder of its own.
type demo struct{ binary, dir, state string }

func newDemo(root string) (*demo, error) {
	binary, err := filepath.Abs("bin/dbtbox")
	if err != nil {
		return nil, err
	}
	d := &demo{binary: binary, dir: filepath.Join(root, "bikeshare"), state: filepath.Join(root, "state")}
	if err := errors.Join(os.CopyFS(d.dir, os.DirFS("examples/bikeshare")), os.RemoveAll(d.path(database))); err != nil {
		return nil, err
	}
	commit := exec.Command("sh", "-c", "git init --initial-branch main && git add --all && git -c user.name=demo -c user.email=demo@example.com commit -m Example")
	commit.Dir, commit.Env = d.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + root}
	if out, err := commit.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("commit the copy with git: %w\n%s", err, out)
	}
	return d, nil
}

func (d *demo) path(name string) string { return filepath.Join(d.dir, name) }

func (d *demo) dbtbox(ctx context.Context, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.binary, append(words, "--project-dir", d.dir, "--profiles-dir", d.dir, "--state-dir", d.state)...)
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

func (d *demo) build(ctx context.Context) error {
	cmd := d.dbtbox(ctx, "build", "--target", "prod")
	cmd.Stdout = os.Stdout
	return cmd.Run()
}

// A step is one call, and the text that its answer must have.
type step struct {
	tool string
	args args
	want string
}

func (d *demo) agent(ctx context.Context) error {
	transport := &mcp.CommandTransport{Command: d.dbtbox(ctx, "--defer-target", "prod"), TerminateDuration: 30 * time.Second}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "demo"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return err
	}
	defer session.Close()

	heading("An agent connects over MCP, with an empty schema of its own, and looks around")
	err = play(ctx, session,
		step{"dbt_search", args{"query": "revenue", "limit": 3}, "daily_revenue"},
		step{"dbt_lineage", args{"node": "daily_revenue", "column": "revenue", "direction": "upstream"}, "per_minute_cents"},
		step{"dbt_show", args{"sql": "select plan_name, sum(fare) as fares from {{ ref('rides') }} group by 1 order by 1"}, "single"})
	if err != nil {
		return err
	}

	heading("It deletes `" + filter + "` from " + model)
	sql, err := os.ReadFile(d.path(model))
	if err != nil {
		return err
	}
	if err := os.WriteFile(d.path(model), bytes.Replace(sql, []byte(filter), nil, 1), 0o644); err != nil {
		return err
	}
	err = play(ctx, session,
		step{"dbt_review", args{"base": "main"}, "breaks: 1 test would fail"},
		step{"dbt_diff", args{"models": "daily_revenue"}, "4 changed"})
	if err != nil {
		return err
	}

	heading("It tries to write")
	return play(ctx, session,
		step{"dbt_compile", args{"sql": "{% do run_query('delete from prod.raw_rides; commit') %}"}, "read-only"},
		step{"dbt_test", args{"store_failures": true}, "denied"})
}

func play(ctx context.Context, session *mcp.ClientSession, steps ...step) error {
	for _, s := range steps {
		shown, _ := json.Marshal(s.args) // they are literals
		fmt.Printf("\n→ %s %s\n", s.tool, shown)
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: s.tool, Arguments: s.args})
		if err != nil {
			return err
		}
		text := result.Content[0].(*mcp.TextContent).Text
		fmt.Println("  " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  "))
		if !strings.Contains(text, s.want) {
			return fmt.Errorf("the answer of %s lacks %q", s.tool, s.want)
		}
	}
	return nil
}

func heading(text string) { fmt.Printf("\n== %s ==\n", text) }
