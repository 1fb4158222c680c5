// Package runnertest sets up a real Runner on a scripted engine and a small project, for tests of
// what the host does. It knows no tool.
package runnertest

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/pflag"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

// Project makes a DuckDB project in a folder of this name, with the targets dev and prod.
func Project(t testing.TB, name string) string {
	t.Helper()
	dir := filepath.Join(tempDir(t), name)
	Write(t, dir, "dbt_project.yml", "name: shop\nprofile: shop\n")
	Write(t, dir, "models/orders.sql", "select 1 as id")
	Write(t, dir, "profiles.yml", `shop:
  target: dev
  outputs:
    dev: {type: duckdb, path: dev.duckdb}
    prod: {type: duckdb, path: prod.duckdb}
`)
	return dir
}

// Write writes a file below dir.
func Write(t testing.TB, dir, name, content string) {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

// Config returns the defaults, with a new Project named shop, a new state folder and no pool.
func Config(t testing.TB) *config.Config {
	t.Helper()
	dir, project := tempDir(t), Project(t, "shop")
	Write(t, dir, "config.yaml", "state_dir: state\npool: {size: 0}\n")
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	must(t, flags.Parse([]string{"--config", filepath.Join(dir, "config.yaml"), "--project-dir", project}))
	cfg, err := config.Load(flags)
	must(t, err)
	return cfg
}

// A Rig is a Runner and what a test can see of it.
type Rig struct {
	*runner.Runner
	Fake *sandboxtest.Engine

	t   testing.TB
	log *logBuffer
}

// New returns a Runner that is closed when the test ends. Tests may leave out any of the options.
func New(t testing.TB, engine *sandboxtest.Engine, opts runner.Options) *Rig {
	t.Helper()
	rig := &Rig{Fake: engine, t: t, log: &logBuffer{}}
	if opts.Config == nil {
		opts.Config = Config(t)
	}
	opts.Engine, opts.Log = engine, slog.New(slog.NewTextHandler(rig.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	var err error
	rig.Runner, err = runner.New(opts)
	must(t, err)
	t.Cleanup(func() { must(t, rig.Close()) })
	return rig
}

// Call runs a job as caller. The arguments are JSON.
func (r *Rig) Call(caller *runner.Caller, tool, args string) *runner.Result {
	r.t.Helper()
	result, err := caller.Run(r.t.Context(), runner.Request{Tool: tool, Args: json.RawMessage(args)})
	must(r.t, err)
	return result
}

// AsAgent runs a job under the READ_ONLY ceiling.
func (r *Rig) AsAgent(tool, args string) *runner.Result {
	r.t.Helper()
	return r.Call(r.Agent("agent"), tool, args)
}

// AsOperator runs a job with no ceiling.
func (r *Rig) AsOperator(tool, args string) *runner.Result {
	r.t.Helper()
	return r.Call(r.Operator(), tool, args)
}

// Records opens the job records, as another process would.
func (r *Rig) Records() *records.Store {
	r.t.Helper()
	store, err := runner.OpenRecords(r.Config)
	must(r.t, err)
	r.t.Cleanup(func() { store.Close() })
	return store
}

// Record returns what was recorded of a job.
func (r *Rig) Record(id string) records.Record {
	r.t.Helper()
	record, err := r.Records().Get(r.t.Context(), id)
	must(r.t, err)
	return record
}

// Logged returns the operator's log so far.
func (r *Rig) Logged() string {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	return r.log.text.String()
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func tempDir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
