package runner

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner/fault"
)

// hostPath matches an absolute path, and has its last part as the second group.
var hostPath = regexp.MustCompile(`(^|[\s"'(=:,])(?:/[^\s"'():,/]+)*/([^\s"'():,/]+)`)

// forAgent returns a copy of e that says nothing of the host.
func (r *Runner) forAgent(e *fault.Error) *fault.Error {
	shown := &fault.Error{Code: e.Code, Message: e.Message, Hint: e.Hint, File: e.File, Line: e.Line}
	if !e.FromHost {
		return shown
	}
	// The folders that we know go first, since they may have spaces or quotes in their names.
	cfg := r.Config
	known := slices.Concat(cfg.ProjectDirs, cfg.AllowDirs, cfg.DataDirs, []string{cfg.ProfilesDir, cfg.StateDir, config.Home()})
	slices.SortFunc(known, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, dir := range known {
		if len(dir) > 1 {
			shown.Message = strings.NewReplacer(dir+"/", "", dir, "…").Replace(shown.Message)
		}
	}
	shown.Message = hostPath.ReplaceAllString(shown.Message, "$1…/$2")
	return shown
}

// minRedacted keeps values such as 1 or no from blanking out every other word.
const minRedacted = 4

// redact removes the job's vars from text that is to be logged or stored.
func (j *Job) redact(s string) string {
	values, _ := j.scope.Vars.values() // invalid vars never reach dbt, so no text has them
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, value := range values {
		if len(value) >= minRedacted {
			s = strings.ReplaceAll(s, value, "***")
		}
	}
	return s
}
