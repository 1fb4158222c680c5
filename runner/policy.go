package runner

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/text"
)

// admit decides, from the tool and its arguments together, whether the caller may have this job.
// It starts nothing. The class that it settles on selects the sandbox.
func (j *Job) admit(args json.RawMessage) (any, error) {
	in, class, err := j.tool.decode(args, j.Config().Limits.SQLBytes)
	j.class = class
	if s, ok := in.(scoped); ok {
		j.scope, j.redactor = s.scope(), newRedactor(j.tool, in, j.Config().JobEnviron())
	}
	// The project is looked for first, so that the record of a denial names it.
	project, projectErr := j.caller.findProject(j.scope.ProjectDir)
	j.project = project
	if !j.caller.ceiling.permits(class) {
		return nil, fault.New(fault.Denied, "This call of %s is an EXECUTION job, and agents may run only READ_ONLY jobs.", j.tool.Name).
			WithHint("Ask a person to run it with `dbtbox %s` and the same options.", j.tool.Command())
	}
	if err := cmp.Or(err, projectErr); err != nil {
		return nil, err
	}
	if err := j.scope.Vars.Check("vars"); err != nil {
		return nil, err
	}
	// An input's own rules are checked here too, so that a bad call never waits in the queue.
	if v, ok := in.(interface{ Validate() error }); ok {
		err = v.Validate()
	}
	return in, err
}

// findProject returns the project that a call names: by its path, or by its folder's name.
// It looks at no file, so a caller can't use it to probe the host.
func (c *Caller) findProject(dir string) (*project, error) {
	var names []string
	var matches []*project
	for _, p := range c.projects {
		names = append(names, filepath.Base(p.dir))
		if dir == "" || dir == "." || p.isNamed(dir) {
			matches = append(matches, p)
		}
	}
	hint := "Served projects: " + strings.Join(names, ", ") + "."
	switch len(matches) {
	case 0:
		return nil, fault.New(fault.Denied, "project_dir %q is not a project that you are served.", text.Cut(dir, 200)).WithHint("%s", hint)
	case 1:
		return matches[0], nil
	}
	return nil, fault.New(fault.InvalidParams, "project_dir must name one project, by its folder's name or the end of its path.").WithHint("%s", hint)
}

// checkProfile holds a call to the operator's choices of profile and target.
func (j *Job) checkProfile(profileDir, defaultTarget string) error {
	cfg, scope := j.Config(), j.scope
	if dir := scope.ProfilesDir; dir != "" {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(j.project.dir, dir)
		}
		if dir = filepath.Clean(dir); dir != profileDir && dir != cfg.ProfilesDir {
			return fault.New(fault.Denied, "profiles_dir is not the operator's own.").WithHint("Leave it out.")
		}
	}
	allowed := append([]string{defaultTarget}, cfg.Targets...)
	if scope.Target != "" && !slices.Contains(allowed, scope.Target) {
		return fault.New(fault.Denied, "The target %q is not one that the operator allows (%s).", text.Cut(scope.Target, 200), strings.Join(allowed, ", ")).
			WithHint("The operator can add it to the setting `targets`.")
	}
	return nil
}
