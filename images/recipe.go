// Package images holds the sources of the job image, embedded in the binary, and turns a [Recipe]
// into a tag, a build context and build arguments. It knows nothing of engines or jobs.
package images

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"

	"github.com/dbtbox/dbtbox/internal/pins"
)

const (
	// DefaultBase is the base image of a recipe that names none.
	DefaultBase = "python:3.11-slim-bookworm"
	// LocalBase is what `make setup` bootstraps where no registry answers. An engine that has it
	// uses it in place of DefaultBase.
	LocalBase = "dbtbox-base:bookworm"
	// DefaultAdapter is one that the default image has.
	DefaultAdapter = "duckdb"
)

// Recipe describes a job image. The zero value is the default one: the pinned dbt-core, with the
// DuckDB and Postgres adapters.
type Recipe struct {
	// Adapters are dbt adapter types, as a profile spells them. Type x is the package dbt-x.
	// DuckDB and Postgres are included too, unless they conflict with one of these.
	Adapters []string
	// DBTVersion is a release of dbt ("1.11.7", "2.0.8"), or a minor version for its newest ("1.10").
	// dbt 2 comes from the package dbt-oss if that has the version, or from the one named ("dbt==2.0").
	DBTVersion string
	// Packages are more Python requirements, such as "pandas" or "pyarrow>=17,<20".
	Packages []string
	// Pins are the requirements that were taken from a project's file. They may have markers.
	Pins []string
	// Constraints are the versions that the file gives to what Pins need. They install nothing.
	Constraints []string
	// DuckDBExtensions are installed under /opt/dbtbox/duckdb_extensions.
	DuckDBExtensions []string
	// Base is the image to build on. It needs Python 3.11 or newer, and git or apt-get.
	Base string
	// CABundle is a PEM file of more authorities to trust while downloading Python packages. It
	// defaults to the host's, and is not copied into the image.
	CABundle string
	// WheelDir replaces the package index, for air-gapped builds. It holds every package, each
	// extension as NAME.duckdb_extension, and uv unless the lock will do as it is.
	WheelDir string
	// Name, if it is set, takes the place of the tag that the rest would give.
	Name string
}

// bundledAdapters are the adapters in the lock.
var bundledAdapters = []string{"duckdb", "postgres"}

var (
	identifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*$`)
	dbtVersion = regexp.MustCompile(`^1\.([1-9]\d?)(\.\d+((a|b|rc)\d+)?)?$`)

	// requirement is a name, extras and version bounds. It leaves out the rest of what a
	// requirements file can say: options, paths, variables, and URLs, which pip would record in
	// the image.
	requirement = func() *regexp.Regexp {
		const name, bound = `[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?`, `(===?|[~!<>]=|[<>]) *\d[\w.*+!]*`
		list := func(item string) string { return item + `( *, *` + item + `)*` }
		return regexp.MustCompile(`^` + name + `(\[` + list(name) + `\])?( *` + list(bound) + `)?$`)
	}()
	archive = regexp.MustCompile(`(?i)\.(whl|zip|tgz|tar(\.\w+)?)$`)
)

// Validate reports every value that can't be built. It reads no file: Context does that.
func (r Recipe) Validate() error {
	var errs []error
	for _, a := range r.Adapters {
		if !identifier.MatchString(a) {
			errs = append(errs, fmt.Errorf("adapter %q is not a dbt adapter type: use the profile's type, such as snowflake", a))
		}
	}
	if r.dbtCore() != "" && minorOf(r.DBTVersion) < pins.OldestDBT {
		errs = append(errs, fmt.Errorf("dbt version %q is not supported: use 1.%d or later, such as %s or 2.0",
			r.DBTVersion, pins.OldestDBT, lockedDBT()))
	}
	for _, p := range r.Packages {
		if !requirement.MatchString(p) || archive.MatchString(p) {
			errs = append(errs, fmt.Errorf("package %q is not a name with optional versions, such as pandas>=2: "+
				"for a file or a URL, use a wheel folder", p))
		}
	}
	for _, p := range slices.Concat(r.Pins, r.Constraints) {
		if pin, ok := pins.Parse(p); !ok || pin.String() != p {
			errs = append(errs, fmt.Errorf("pin %q is not a name with optional versions and a marker", p))
		}
	}
	for _, e := range r.DuckDBExtensions {
		if !identifier.MatchString(strings.TrimPrefix(e, "community/")) {
			errs = append(errs, fmt.Errorf("DuckDB extension %q is not an extension's name, such as httpfs or community/h3", e))
		}
	}
	if r.Base != "" {
		if _, err := reference.ParseNormalizedNamed(r.Base); err != nil {
			errs = append(errs, fmt.Errorf("base image %q is not an image name, such as %s", r.Base, DefaultBase))
		}
	}
	if r.Name != "" {
		if _, err := reference.ParseNormalizedNamed(r.Name); err != nil {
			errs = append(errs, fmt.Errorf("%q is not an image name, such as registry.example.com/dbtbox-job:1: %w", r.Name, err))
		}
	}
	return errors.Join(errs...)
}

// Tag names the image. It changes with the embedded sources and with what the recipe puts in the
// image. CABundle and WheelDir only say how packages are fetched, so they are not part of it.
func (r Recipe) Tag() string {
	if r.Name != "" {
		return r.Name
	}
	return "dbtbox-job:" + r.digest(sourcesDigest())
}

// digest stands for some sources and what the recipe adds to them.
func (r Recipe) digest(sources []byte) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%x %q %q %q %q %q", sources, r.dbtLayer(), r.wholeImage(), r.dbt2(), r.extensions(), r.Base))
	return fmt.Sprintf("%x", sum[:8])
}

func (r Recipe) extensions() []string { return lowerSet(r.DuckDBExtensions) }

// minorOf returns the x of a dbt version 1.x, or 0 for anything else.
func minorOf(version string) int {
	m := dbtVersion.FindStringSubmatch(version)
	if m == nil {
		return 0
	}
	minor, _ := strconv.Atoi(m[1]) // The pattern admits only digits.
	return minor
}

// lowerSet makes order, case and repeats irrelevant, so that equal recipes share an image.
func lowerSet(names []string) []string {
	lower := make([]string, len(names))
	for i, n := range names {
		lower[i] = strings.ToLower(n)
	}
	return set(lower)
}

func set(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
