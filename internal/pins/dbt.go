package pins

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	pep440 "github.com/aquasecurity/go-pep440-version"
)

// OfDBT reports whether the package is one of dbt's, or one that the default image has for it.
func (r Requirement) OfDBT() bool {
	return strings.HasPrefix(r.Name, "dbt-") || slices.Contains(dbtNeeds, r.Name)
}

// dbtNeeds are the other packages in images/requirements.txt. A test compares the two.
var dbtNeeds = strings.Fields(`
	agate annotated-types attrs babel certifi charset-normalizer click colorama daff deepdiff duckdb idna
	importlib-metadata isodate jinja2 jsonschema jsonschema-specifications lazy-importer leather markupsafe
	mashumaro metricflow more-itertools msgpack networkx opentelemetry-api orderly-set packaging parsedatetime
	pathspec protobuf psycopg2-binary pydantic pydantic-core python-dateutil python-dotenv python-slugify
	pytimeparse pytz pyyaml rapidfuzz referencing requests rpds-py six snowplow-tracker sqlglot sqlparse
	tabulate text-unidecode typing-extensions typing-inspection urllib3 zipp`)

// OldestDBT is the x of the oldest dbt-core 1.x that the worker runs on.
const OldestDBT = 10

// SetsDBT reports whether the requirement says which dbt-core to use.
func (r Requirement) SetsDBT() bool { return r.Name == "dbt-core" && r.Versions != "" }

// ErrUnsupportedDBT means that a file allows no dbt-core 1.x that the worker runs on.
var ErrUnsupportedDBT = errors.New("which dbtbox does not take from a file")

var (
	// workersOwn are packages whose version the worker decides.
	workersOwn = []string{"sqlglot", "sqlglotrs", "sqlglotc"}
	// otherDBTs are dbt 2 and the dbt Cloud CLI, which take the place of dbt-core.
	otherDBTs = []string{"dbt", "dbt-oss"}
)

// Fit leaves out what the worker can't run with. version is the operator's choice of dbt, as a
// release or a minor version, or "" for the file's.
func (f *File) Fit(version string) error {
	asked := slices.DeleteFunc(slices.Concat(f.Required, f.Constraints), func(r Requirement) bool { return !r.SetsDBT() })
	other := slices.IndexFunc(f.Required, func(r Requirement) bool { return slices.Contains(otherDBTs, r.Name) })
	agrees := slices.ContainsFunc(asked, func(r Requirement) bool { return allows(r.Versions, version) })
	switch {
	case version == "" && len(asked) == 0 && other >= 0:
		return fmt.Errorf("it asks for %s, %w", f.Required[other], ErrUnsupportedDBT)
	case version == "" && len(asked) > 0 && !agrees:
		return fmt.Errorf("it asks for %s, %w", asked[0], ErrUnsupportedDBT)
	}
	f.drop("since dbtbox needs its own sqlglot", func(r Requirement) bool { return slices.Contains(workersOwn, r.Name) })
	f.drop("which no job uses", func(r Requirement) bool {
		return slices.Contains(otherDBTs, r.Name) || r.Name == "dbt-core-experimental-parser"
	})
	if len(asked) > 0 && !agrees {
		// DuckDB stays: its version decides what the SQL means, and which files open.
		f.drop("since dbt "+version+" brings its own", func(r Requirement) bool { return r.OfDBT() && r.Name != "duckdb" })
	}
	return nil
}

func (f *File) drop(why string, unwanted func(Requirement) bool) {
	var names []string
	for _, r := range slices.Concat(f.Required, f.Constraints) {
		if unwanted(r) {
			names = append(names, r.Name)
		}
	}
	if slices.Sort(names); names != nil {
		f.leaveOut("%s, %s", strings.Join(slices.Compact(names), ", "), why)
	}
	f.Required, f.Constraints = slices.DeleteFunc(f.Required, unwanted), slices.DeleteFunc(f.Constraints, unwanted)
}

var namedVersion = regexp.MustCompile(`\d[\w.]*\w`)

// allows reports whether the bounds admit a supported dbt-core that is version, or a release of it.
// Which releases exist is not known here, so it tries those that are named, and each minor version's ends.
func allows(bounds, version string) bool {
	specifiers, err := pep440.NewSpecifiers(fmt.Sprintf("%s,>=1.%d.dev0,==1.*", bounds, OldestDBT))
	if err != nil {
		return false
	}
	candidates := append(namedVersion.FindAllString(bounds, -1), version)
	for minor := OldestDBT; minor < 100; minor++ {
		candidates = append(candidates, fmt.Sprintf("1.%d.0", minor), fmt.Sprintf("1.%d.999", minor))
	}
	return slices.ContainsFunc(candidates, func(candidate string) bool {
		if version != "" && !strings.HasPrefix(candidate+".", version+".") {
			return false
		}
		parsed, err := pep440.Parse(candidate)
		return err == nil && specifiers.Check(parsed)
	})
}
