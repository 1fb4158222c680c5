package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestFollowingTheAdviceOfARefusalOnPostgresGivesTheAnswer(t *testing.T) {
	t.Parallel()
	p := tiny(t, "", "select {{ function('twice') }}(count(*)::int) as n from {{ ref('big') }}")
	p.onPostgres("tiny")
	var seed strings.Builder
	seed.WriteString("id,note\n")
	for id := range 2500 {
		fmt.Fprintf(&seed, "%d,%s\n", id, strings.Repeat("x", 1000))
	}
	p.Write("seeds/big.csv", seed.String())
	p.Write("functions/twice.sql", "select n * 2")
	const function = "functions: [{name: twice, arguments: [{name: n, data_type: int}], returns: {data_type: int}, config: {%s}}]"
	p.Write("functions/twice.yml", fmt.Sprintf(function, ""))

	show := func() result { return p.job("show", "--select", "m", "--as-if-built") }
	show().mustFail("limit_exceeded", "`dbtbox seed --select big`")
	p.job("build", "--select", "big", "twice").mustSucceed()
	show().mustFail("dbt_error", "`volatility: stable`")
	p.Write("functions/twice.yml", fmt.Sprintf(function, "volatility: stable"))
	p.job("build", "--select", "twice").mustSucceed()
	wantPhrases(t, show().mustSucceed().raw, "[[5000]]")
}
