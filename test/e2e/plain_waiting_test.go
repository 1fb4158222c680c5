//go:build plain

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

func TestPlainALoopThatIsMendedHoldsUpNoCall(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %} select 1")
	c := p.serve("--log-level", "debug")
	c.AwaitLog("container started", 1)
	spinning := regexp.MustCompile(`container started.* container=(\w+)`).FindStringSubmatch(c.Log())[1]

	p.Write("models/m.sql", "select 2 as n")
	if rows := c.call(t, "dbt_show", args{"models": "m"}).mustSucceed().field("rows"); rows != "[[2]]" {
		t.Errorf("rows = %s", rows)
	}
	harness.Eventually(t, "the spinning container is gone", func() bool {
		for _, container := range p.Containers() {
			if container.ID == spinning {
				return false
			}
		}
		return true
	})
}

func TestPlainATemplateThatUsesAllTheMemoryIsTriedOnce(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "{% set all = [] %}{% for i in range(99) %}{% do all.append(i | string * 50000000) %}{% endfor %}")
	p.Env = []string{"DBTBOX_LIMITS_MEMORY=600MiB"}
	c := p.serve("--log-level", "debug")
	c.AwaitLog("container started", 2)
	for range 2 {
		c.call(t, "dbt_compile", nil).mustFail("limit_exceeded", "limits.memory")
	}

	p.Write("models/m.sql", "select 2 as n")
	c.AwaitLog("container is waiting", 1)
	if n := strings.Count(c.Log(), "a waiting container is replaced"); n != 1 {
		t.Errorf("%d waiting containers failed", n)
	}
}
