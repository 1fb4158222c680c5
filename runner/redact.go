package runner

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner/fault"
)

// hostPath matches an absolute path, and has its last part as the second group.
var hostPath = regexp.MustCompile(`(^|[\s"'(=:,])(?:/[^\s"'():,/]+)*/([^\s"'():,/]+)`)

// forAgent returns a copy of e that says nothing of the host.
func (r *Runner) forAgent(e *fault.Error) *fault.Error {
	shown := &fault.Error{Code: e.Code, Message: e.Message, Hint: e.Hint, File: e.File, Line: e.Line, FromJob: e.FromJob}
	if e.FromHost {
		shown.Message = r.hidePaths(e.Message)
	}
	return shown
}

func (r *Runner) hidePaths(message string) string {
	// The folders that we know go first, since they may have spaces or quotes in their names.
	cfg := r.Config
	known := slices.Concat(cfg.ProjectDirs, cfg.AllowDirs, cfg.DataDirs, []string{cfg.ProfilesDir, cfg.StateDir, config.Home()})
	slices.SortFunc(known, longestFirst)
	for _, dir := range known {
		if len(dir) > 1 {
			message = strings.NewReplacer(dir+"/", "", dir, "…").Replace(message)
		}
	}
	return hostPath.ReplaceAllString(message, "$1…/$2")
}

func longestFirst(a, b string) int { return cmp.Compare(len(b), len(a)) }

// minRedacted keeps values such as 1 or no from blanking out every other word. A shorter value is
// removed only where it is quoted.
const minRedacted = 4

// newRedactor returns what removes the values of a tool's input mappings, such as vars, and of the
// variables that jobs may read.
func newRedactor(tool *Tool, in any, env map[string]string) *strings.Replacer {
	values := slices.Collect(maps.Values(env))
	for _, p := range tool.Params() {
		if p.Kind == KindYAML {
			// An invalid mapping never reaches dbt, so no text has its values.
			own, _ := YAML(reflect.ValueOf(in).Elem().FieldByIndex(p.index).String()).values()
			values = append(values, own...)
		}
	}
	var forms []string
	for line := range strings.Lines(strings.Join(values, "\n")) {
		line = strings.TrimSpace(line)
		// Warehouses fold the case of names, and the log quotes a container's standard error.
		quoted := strconv.Quote(line)
		for _, form := range []string{line, strings.ToLower(line), strings.ToUpper(line), quoted[1 : len(quoted)-1]} {
			if len(form) >= minRedacted {
				forms = append(forms, form)
			} else if form != "" {
				forms = append(forms, `"`+form+`"`, `'`+form+`'`)
			}
		}
	}
	slices.SortFunc(forms, longestFirst)
	var pairs []string
	for _, form := range slices.Compact(forms) {
		pairs = append(pairs, form, "***")
	}
	return strings.NewReplacer(pairs...)
}

// redact removes the job's private values from text that is to be logged or stored.
func (j *Job) redact(s string) string {
	if j.redactor == nil {
		return s // its arguments were never read
	}
	return j.redactor.Replace(s)
}
