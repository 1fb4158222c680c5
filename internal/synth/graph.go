package synth

import (
	"fmt"
	"path"
)

var seeds = []string{"raw_orders", "raw_payments", "raw_shipments"}

// A role is a model's place in its domain. It reads earlier roles only, so a
// domain can be cut short anywhere.
type role struct {
	layer, name, template string
	reads                 []int
}

// The first roles stage the seeds, in order.
var roles = []role{
	{"staging", "stg_%s_orders", "staging.sql", nil},
	{"staging", "stg_%s_payments", "staging.sql", nil},
	{"staging", "stg_%s_shipments", "staging.sql", nil},
	{"intermediate", "int_%s_paid", "join.sql", []int{0, 1}},
	{"marts", "fct_%s_orders", "join.sql", []int{paid, 2}},
	{"intermediate", "int_%s_shipped", "join.sql", []int{0, 2}},
	{"intermediate", "int_%s_ranked", "window.sql", []int{paid}},
	{"marts", "fct_%s_fulfilment", "join.sql", []int{5, 6}},
	{"marts", "dim_%s_segments", "window.sql", []int{orders}},
	{"marts", "rpt_%s_summary", "join.sql", []int{7, 8}},
}

// Indexes into roles.
const (
	paid   = 3
	orders = 4
)

type model struct {
	Name, Domain    string
	Parents         []string
	layer, template string
}

func (m model) file() string { return path.Join("models", m.Domain, m.layer, m.Name+".sql") }

// plan lays out the domains. Each also reads a mart of an earlier one, as in a
// tree, so that depth grows with the logarithm of size, as in real projects.
func plan(models int) [][]model {
	domains := make([][]model, (models+len(roles)-1)/len(roles))
	for i := range models {
		d, r := i/len(roles), i%len(roles)
		m := model{Domain: fmt.Sprintf("d%03d", d), layer: roles[r].layer, template: roles[r].template}
		m.Name = fmt.Sprintf(roles[r].name, m.Domain)
		if r < len(seeds) {
			m.Parents = []string{seeds[r]}
		}
		for _, parent := range roles[r].reads {
			m.Parents = append(m.Parents, domains[d][parent].Name)
		}
		if r == paid && d > 0 {
			m.Parents = append(m.Parents, domains[upstreamDomain(d)][orders].Name)
		}
		domains[d] = append(domains[d], m)
	}
	return domains
}

func upstreamDomain(d int) int { return (d - 1) / 3 }

// mid is two domains above the leaf, so it has many ancestors and descendants.
func mid(models int) model {
	leafDomain := (models - MinModels) / len(roles)
	return plan(models)[upstreamDomain(upstreamDomain(leafDomain))][paid]
}
