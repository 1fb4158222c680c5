// Package pins reads the Python packages that a project's uv.lock or requirements file names.
//
// An agent can edit such a file, and an image's build has the host's network. So only names,
// extras, versions and markers come out of it, and never a URL, a path or an option. The package
// opens no file, and knows nothing of images.
package pins

import (
	"regexp"
	"strings"
)

// A Requirement is a package of the index, as PEP 508 writes one.
type Requirement struct {
	Name     string // as PEP 503 normalizes it
	Extras   string // such as "s3,gcs"
	Versions string // such as ">=1,<2"
	Marker   string // such as "sys_platform == 'linux'"
}

const (
	name  = `[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?`
	bound = `(?:===?|[~!<>]=|[<>]) *\d[\w.*+!]*`

	// A marker's text can't hold what pip would read as a comment, a variable or an option.
	text     = `(?:[\w.*+,]+(?:[ -][\w.*+,]+)*)?`
	variable = `python_(?:full_)?version|os_name|sys_platform|implementation_(?:name|version)|extra|` +
		`platform_(?:release|system|version|machine|python_implementation)`
	operand    = `(?:'` + text + `'|"` + text + `"|` + variable + `)`
	comparison = `[( ]*` + operand + ` *(?:===?|[~!<>]=|[<>]| in | not in ) *` + operand + `[) ]*`
)

var (
	requirement = regexp.MustCompile(`^(` + name + `) *(?:\[ *(` + name + `(?: *, *` + name + `)*) *\])?` +
		` *\(?(` + bound + `(?: *, *` + bound + `)*)?\)? *(?:;(` + comparison + `(?:\b(?:and|or)\b` + comparison + `)*))?$`)
	archive    = regexp.MustCompile(`(?i)\.(whl|zip|tgz|tbz|txz|tlz|tar(\.\w+)?)$`)
	separators = regexp.MustCompile(`[-_.]+`)
)

// Parse reads one requirement. It reports false for anything more, such as a URL or an option.
func Parse(line string) (Requirement, bool) {
	m := requirement.FindStringSubmatch(line)
	if m == nil || archive.MatchString(m[1]) || archive.MatchString(m[3]) || strings.Count(line, "(") != strings.Count(line, ")") {
		return Requirement{}, false
	}
	return Requirement{
		Name: normalize(m[1]), Extras: strings.ToLower(strings.ReplaceAll(m[2], " ", "")),
		Versions: strings.ReplaceAll(m[3], " ", ""), Marker: strings.TrimSpace(m[4]),
	}, true
}

func normalize(name string) string { return separators.ReplaceAllString(strings.ToLower(name), "-") }

// String returns the requirement as a line of a requirements file.
func (r Requirement) String() string {
	line := r.Name
	if r.Extras != "" {
		line += "[" + r.Extras + "]"
	}
	line += r.Versions
	if r.Marker != "" {
		line += " ; " + r.Marker
	}
	return line
}
