package images

import (
	"cmp"
	"regexp"
	"strings"
)

// dbt2Version is a version of dbt 2, perhaps after the package that is to give it.
var dbt2Version = regexp.MustCompile(`^(?:(dbt|dbt-oss)==)?(2\.\d{1,2}(\.\d+(?:(a|b|rc|\.dev)\d+)?)?)$`)

// dbt2Needs are what the worker needs to hand rows to dbt 2.
var dbt2Needs = []string{"duckdb", "nanoarrow==0.10.0"}

// dbt2 returns the requirements that may give the recipe's dbt 2, best first, or nil for dbt 1.
func (r Recipe) dbt2() []string {
	m := dbt2Version.FindStringSubmatch(r.DBTVersion)
	if m == nil {
		return nil
	}
	named, version, patch, phase := m[1], m[2], m[3], m[4]
	packages := cmp.Or(named, "dbt-oss")
	switch {
	case patch == "":
		version += ".*"
	case named == "" && phase == "a": // The alphas' whole program is in this one, despite its name.
		packages += " dbt-core-experimental-parser"
	case named == "":
		packages += " dbt"
	}
	var wanted []string
	for name := range strings.FieldsSeq(packages) {
		wanted = append(wanted, name+"=="+version)
	}
	return wanted
}

// dbtCore returns the version of dbt-core to ask for. Beside dbt 2 it is only a library.
func (r Recipe) dbtCore() string {
	if r.dbt2() != nil {
		return ""
	}
	return r.DBTVersion
}
