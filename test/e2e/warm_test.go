package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// An editor makes the edits that a cache is most likely to miss.
type editor struct {
	*project
	random *rand.Rand
	vars   args
	leaf   string // the path of a model that nothing reads
	serial int
}

// quietly rewrites a file, and puts its modification time back.
func (e *editor) quietly(name, old, with string) {
	info, err := os.Stat(e.Path(name))
	e.Must(err)
	e.Edit(name, old, with)
	e.Must(os.Chtimes(e.Path(name), info.ModTime(), info.ModTime()))
}

// toggle swaps one text for the other, whichever the file has.
func (e *editor) toggle(name, a, b string) {
	if !strings.Contains(e.Read(name), a) {
		a, b = b, a
	}
	e.quietly(name, a, b)
}

func (e *editor) addLeaf() {
	e.serial++
	parent := []string{"rides", "stg_plans", "int_ride_fares"}[e.random.IntN(3)]
	e.leaf = fmt.Sprintf("models/marts/leaf_%d.sql", e.serial)
	e.Write(e.leaf, fmt.Sprintf("select {{ var('n', 0) }} as n from {{ ref('%s') }}", parent))
}

var edits = map[string]func(*editor){
	"whitespace only":     func(e *editor) { e.toggle("models/spaced.sql", "'a b'", "'a  b'") },
	"a line break":        func(e *editor) { e.toggle("models/spaced.sql", "-- note\n, 2", "-- note , 2") },
	"same size and mtime": func(e *editor) { e.toggle("models/staging/stg_rides.sql", "/ 60", "/ 61") },
	"YAML, same mtime":    func(e *editor) { e.toggle("models/spaced.yml", "[one]", "[two]") },
	"a test comes or goes": func(e *editor) {
		e.toggle("models/spaced.yml", "[not_null]", "[unique, not_null]")
	},
	"a snapshot's alias and its source": func(e *editor) { // dbt-core 15785
		e.toggle("models/kept.yml", "alias: early", "alias: late")
		e.toggle("models/landed.yml", "schema: north", "schema: south")
	},
	"a macro":         func(e *editor) { e.toggle("macros/cents_to_euros.sql", "100.0", "200.0") },
	"dbt_project.yml": func(e *editor) { e.toggle("dbt_project.yml", "long_ride_minutes: 45", "long_ride_minutes: 30") },
	"vars":            func(e *editor) { e.vars = args{"n": e.random.IntN(9), "long_ride_minutes": 5} },
	"a new model":     (*editor).addLeaf,
	"a rename": func(e *editor) {
		e.serial++
		renamed := fmt.Sprintf("models/staging/moved_%d.sql", e.serial)
		e.Must(os.Rename(e.Path(e.leaf), e.Path(renamed)))
		e.leaf = renamed
	},
	"a deletion": func(e *editor) {
		e.Must(os.Remove(e.Path(e.leaf)))
		e.leaf = "models/spare.sql"
		e.Write(e.leaf, "select 1 as id")
	},
}

func TestWarmAnswersEqualColdStockDbts(t *testing.T) {
	t.Parallel()
	seed := uint64(2026)
	if _, err := fmt.Sscan(os.Getenv("DBTBOX_TEST_SEED"), &seed); err == nil {
		t.Logf("seed %d", seed)
	}
	e := &editor{project: newExample(t), random: rand.New(rand.NewPCG(seed, 0))}
	e.Write("models/spaced.sql", "select 'a b' as label -- note\n, 2 as two\n")
	e.Write("models/spaced.yml", "models: [{name: spaced, config: {tags: [one]}, columns: [{name: label, data_tests: [not_null]}]}]")
	e.Write("models/landed.yml", "sources: [{name: landed, schema: north, tables: [{name: docks}]}]")
	e.Write("models/kept.yml", `snapshots: [{name: kept, relation: "source('landed', 'docks')", config: {alias: early, strategy: check, check_cols: all, unique_key: id}}]`)
	e.Write("models/from_kept.sql", "select * from {{ ref('kept') }}")
	e.addLeaf()
	c := e.serve()
	c.call(t, "dbt_parse", nil).mustSucceed()

	type round struct {
		edit, copy  string
		ls, compile result
	}
	var rounds []round
	var commands [][]string
	ask := func(edit string) {
		vars, _ := json.Marshal(e.vars)
		dir := filepath.Join(e.Root, fmt.Sprint("copy-", len(rounds)))
		e.Must(os.CopyFS(dir, os.DirFS(e.Dir)))
		commands = append(commands, []string{"compile", "--project-dir", dir, "--vars", strings.Replace(string(vars), "null", "{}", 1)})
		rounds = append(rounds, round{
			edit:    edit,
			copy:    dir,
			compile: c.call(t, "dbt_compile", args{"vars": e.vars}),
			ls:      c.call(t, "dbt_ls", args{"verbose": true, "resource_type": "model test seed snapshot", "vars": e.vars}),
		})
		e.vars = nil
	}
	names := slices.Sorted(maps.Keys(edits))
	e.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	broken := e.random.IntN(len(names))
	for i, name := range names {
		if i == broken {
			parent := e.Path("models/staging/stg_plans.sql")
			aside := filepath.Join(e.Root, "aside.sql")
			e.Must(os.Rename(parent, aside))
			ask("a parent is deleted")
			e.Must(os.Rename(aside, parent))
		}
		edits[name](e)
		ask(name)
	}
	e.Must(c.Close())

	for i, ended := range e.stock(commands...) {
		r := rounds[i]
		var want map[string]stockNode
		if ended.Exit == 0 {
			want = stockNodes(t, r.copy)
		}
		if (want == nil) != (r.edit == "a parent is deleted") {
			t.Fatalf("after %s, stock dbt gave %d nodes", r.edit, len(want))
		}
		if want == nil {
			r.ls.mustFail("dbt_error", "stg_plans")
			r.compile.mustFail("dbt_error", "stg_plans")
		} else if diff := cmp.Diff(want, warmNodes(r.ls, r.compile), cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
			t.Errorf("after %s (-stock +dbtbox):\n%s", r.edit, diff)
		}
	}
}

// warmNodes puts dbtbox's answers in the form of stock dbt's manifest.
func warmNodes(ls, compile result) map[string]stockNode {
	var listed, compiled struct {
		Nodes []struct {
			UniqueID                string `json:"unique_id"`
			ResourceType            string `json:"resource_type"`
			Path, Materialized, SQL string
			Tags                    []string
			DependsOn               []string `json:"depends_on"`
		}
	}
	ls.mustSucceed().decode(&listed)
	compile.mustSucceed().decode(&compiled)
	nodes := map[string]stockNode{}
	for _, n := range listed.Nodes {
		node := stockNode{ResourceType: n.ResourceType, Path: n.Path, Tags: n.Tags}
		node.Config.Materialized, node.DependsOn.Nodes = n.Materialized, n.DependsOn
		nodes[n.UniqueID] = node
	}
	for _, n := range compiled.Nodes {
		node := nodes[n.UniqueID]
		node.SQL = n.SQL
		nodes[n.UniqueID] = node
	}
	return nodes
}

// A stockNode is a node of stock dbt's manifest.
type stockNode struct {
	ResourceType string `json:"resource_type"`
	Path         string `json:"original_file_path"`
	SQL          string `json:"compiled_code"`
	Tags         []string
	Config       struct{ Materialized string }
	DependsOn    struct{ Nodes []string } `json:"depends_on"`
}

// stockNodes returns the nodes that a command left in a copy.
func stockNodes(t *testing.T, dir string) map[string]stockNode {
	t.Helper()
	var manifest struct{ Nodes map[string]stockNode }
	data, err := os.ReadFile(filepath.Join(dir, "target/manifest.json"))
	if err := errors.Join(err, json.Unmarshal(data, &manifest)); err != nil {
		t.Fatal(err)
	}
	for id, node := range manifest.Nodes {
		if node.ResourceType == "seed" { // dbt 2 leaves it unsaid
			node.Config.Materialized = "seed"
			manifest.Nodes[id] = node
		}
	}
	return manifest.Nodes
}
