package e2e

import "testing"

func TestShowPreviewsABuiltModel(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	c := p.serve()
	r := c.call(t, "dbt_show", args{"sql": "select count(*) as n from {{ ref('rides') }}"}).mustSucceed()
	if got := r.field("rows"); got != "[[56]]" {
		t.Errorf("rows = %s, want [[56]]", got)
	}
	p.must(c.Close())
	if left := p.containers(); len(left) > 0 {
		t.Errorf("%d containers are left", len(left))
	}
}
