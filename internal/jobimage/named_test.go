package jobimage

import (
	"slices"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/images"
)

func TestOneNamedImageHasEveryAdapter(t *testing.T) {
	recipes := []images.Recipe{{Adapters: []string{"snowflake"}}, {Adapters: []string{"trino"}}}
	both := images.Recipe{Adapters: []string{"snowflake", "trino"}}
	for name, want := range map[string]string{
		"localhost:5000/team/job":             "localhost:5000/team/job" + strings.TrimPrefix(both.Tag(), "dbtbox-job"),
		"registry.example.com/j:v1":           "registry.example.com/j:v1",
		"Upper/Case":                          "",
		"a b":                                 "",
		"j@sha256:" + strings.Repeat("0", 64): "",
	} {
		got, err := Named(recipes, name)
		if got.Name != want || (err == nil) != slices.Equal(got.Adapters, both.Adapters) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	if _, err := Named(append(recipes, images.Recipe{Pins: []string{"pandas==2.0"}}), "j"); err == nil {
		t.Error("a project's pins were dropped")
	}
}
