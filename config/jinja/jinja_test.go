package jinja_test

import (
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/config/jinja"
)

// The caller has no vars to give, so a default could be wrong.
func TestVarIsRefusedEvenWithADefault(t *testing.T) {
	if v, err := jinja.Render("{{ var('x', 'a') }}", nil); err == nil || !strings.Contains(err.Error(), `"var"`) {
		t.Errorf("got %v and the error %v, want a refusal of var", v, err)
	}
}
