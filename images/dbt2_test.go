package images

import (
	"strings"
	"testing"
)

func TestDBT2ComesFromTheApacheLicensedPackageWhereThatHasIt(t *testing.T) {
	tags := map[string]bool{}
	for version, want := range map[string]string{
		"1.12":           "",
		"2.0":            "dbt-oss==2.0.*",
		"2.0.8":          "dbt-oss==2.0.8 dbt==2.0.8",
		"2.0.0rc196":     "dbt-oss==2.0.0rc196 dbt==2.0.0rc196",
		"2.0.0a4":        "dbt-oss==2.0.0a4 dbt-core-experimental-parser==2.0.0a4",
		"dbt==2.0":       "dbt==2.0.*",
		"dbt-oss==2.0.8": "dbt-oss==2.0.8",
	} {
		r := Recipe{DBTVersion: version}
		if got := strings.Join(r.dbt2(), " "); got != want || r.Validate() != nil || tags[r.Tag()] {
			t.Errorf("%s comes from %q, want %q; its fault is %v, and its tag must be its own", version, got, want, r.Validate())
		}
		tags[r.Tag()] = true
	}
	for _, version := range []string{"2", "3.0", "2.0.*", "other==2.0", "dbt==1.12", "2.0\n--pre", "2.0; rm"} {
		if (Recipe{DBTVersion: version}).Validate() == nil {
			t.Errorf("%q was taken", version)
		}
	}
}
