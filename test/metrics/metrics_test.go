//go:build metrics

package metrics

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

var public = flag.String("public", "", "the folder that test/review/fetch.sh filled")

func TestMain(m *testing.M) { os.Exit(harness.Run(m)) }

type args = map[string]any

type listing struct {
	Metrics      []struct{ Name string }
	SavedQueries []struct{ Name string }       `json:"saved_queries"`
	GroupBy      []struct{ Name, Type string } `json:"group_by"`
}

// A shop has jaffle-shop twice: built by plain dbt for mf, and with only its sources for dbtbox.
type shop struct {
	built, unbuilt *harness.Project
	servers        map[*harness.Project]*harness.Server
}

func TestEveryMetricOfJaffleShopEqualsMetricFlows(t *testing.T) {
	s := shop{built: newJaffleShop(t), unbuilt: newJaffleShop(t)}
	s.built.MustRun(s.built.MetricFlow("dbt", "run"))
	s.servers = map[*harness.Project]*harness.Server{}
	for _, p := range []*harness.Project{s.built, s.unbuilt} {
		s.servers[p] = harness.Serve(t, p.Command())
	}

	all := s.list(t, nil)
	listed := s.built.MustRun(s.built.MetricFlow("mf", "list", "metrics"))
	if n := strings.Count(listed, "• "); n != len(all.Metrics) || n == 0 {
		t.Fatalf("dbtbox lists %v, and mf:\n%s", all.Metrics, listed)
	}
	for _, metric := range all.Metrics {
		t.Run(metric.Name, func(t *testing.T) {
			// A metric that looks back in time has no total.
			s.compare(t, args{"metrics": metric.Name}, metric.Name == "revenue_growth_mom")
			var dimensions []string
			for _, g := range s.list(t, args{"metrics": metric.Name}).GroupBy {
				if g.Type == "categorical" {
					dimensions = append(dimensions, g.Name)
				}
			}
			groups := [][]string{{"metric_time__month", "metric_time__week"}}
			if len(dimensions) > 0 { // the last is the most joins away
				groups = [][]string{{"metric_time__month", dimensions[len(dimensions)-1]}}
			}
			if len(dimensions) > 1 && metric.Name != "revenue_growth_mom" {
				groups = append(groups, []string{dimensions[len(dimensions)/2], dimensions[0]})
			}
			for _, group := range groups {
				s.compare(t, args{"metrics": metric.Name, "group_by": strings.Join(group, ",")}, false)
			}
		})
	}
	for _, saved := range all.SavedQueries {
		t.Run(saved.Name, func(t *testing.T) { s.compare(t, args{"saved_query": saved.Name}, false) })
	}
}

func newJaffleShop(t *testing.T) *harness.Project {
	p := harness.NewProject(t, nil)
	layOut := p.Program(harness.InRepository(".tools/venv/bin/python"), "-m", "proof.jaffle", *public, p.Dir)
	layOut.Dir = harness.InRepository("test/review")
	p.MustRun(layOut)
	p.MustRun(p.MetricFlow("dbt", "seed", "--vars", "load_source_data: true"))
	return p
}

func (s shop) list(t *testing.T, arguments args) (l listing) {
	reply, err := s.servers[s.built].Call(t.Context(), "dbt_metrics", arguments, nil)
	harness.Must(t, err)
	harness.Must(t, json.Unmarshal(reply.JSON, &l))
	return l
}

// compare asks mf, and then dbtbox both on the same tables and as if built.
func (s shop) compare(t *testing.T, arguments args, refused bool) {
	options := []string{"query", "--csv", s.built.Path("../answer.csv")}
	for name, value := range arguments {
		options = append(options, fmt.Sprintf("--%s=%s", strings.ReplaceAll(name, "_", "-"), value))
	}
	out, err := s.built.MetricFlow("mf", options...).CombinedOutput()
	if (err != nil) != refused {
		t.Fatalf("mf %v: %v\n%s", options, err, out)
	}
	var want []string
	if !refused {
		theirs, err := csv.NewReader(strings.NewReader(s.built.Read("../answer.csv"))).ReadAll()
		harness.Must(t, err)
		want = normalised(theirs)
	}

	for p, server := range s.servers {
		arguments["limit"], arguments["as_if_built"] = 1000, p == s.unbuilt
		reply, err := server.Call(t.Context(), "dbt_query_metrics", arguments, nil)
		harness.Must(t, err)
		if reply.IsError != refused || !refused && len(want) == 0 {
			t.Fatalf("%v: mf has %d rows, and dbtbox says: %s", arguments, len(want), reply.Text)
		}
		if diff := cmp.Diff(want, normalised(tableOf(t, reply.JSON))); diff != "" {
			t.Errorf("%v (-mf +dbtbox):\n%s", arguments, diff)
		}
	}
	t.Logf("%s: %d row(s) agree", options[3:], len(want))
}

// tableOf returns a result as a CSV file would have it.
func tableOf(t *testing.T, result []byte) [][]string {
	var shown struct {
		Columns []struct{ Name string }
		Rows    [][]any
	}
	decoder := json.NewDecoder(bytes.NewReader(result))
	decoder.UseNumber()
	harness.Must(t, decoder.Decode(&shown))
	table := make([][]string, 1+len(shown.Rows))
	for i, column := range shown.Columns {
		table[0] = append(table[0], column.Name)
		for r, row := range shown.Rows {
			table[r+1] = append(table[r+1], fmt.Sprint(row[i]))
		}
	}
	return table
}

// normalised returns the rows as text, whatever the order of rows and columns. The order of a sum
// moves a float's last digits, so numbers keep twelve.
func normalised(table [][]string) (rows []string) {
	for _, row := range table[1:] {
		cells := make([]string, len(row))
		for i, cell := range row {
			if number, err := strconv.ParseFloat(cell, 64); err == nil {
				cell = strconv.FormatFloat(number, 'g', 12, 64)
			}
			cells[i] = table[0][i] + "=" + spelling.Replace(cell)
		}
		slices.Sort(cells)
		rows = append(rows, strings.Join(cells, " "))
	}
	slices.Sort(rows)
	return rows
}

// spelling evens out how Python and JSON write the same values.
var spelling = strings.NewReplacer("<nil>", "", "True", "true", "False", "false", "T00:00:00", "", " 00:00:00", "")
