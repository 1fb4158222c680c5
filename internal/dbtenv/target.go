package dbtenv

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/config/profile"
)

// target looks for variables that would change the job's target, had the profile been given them.
func (c *check) target() {
	if len(c.file.values) == 0 && (!c.prof.InProject || c.prof.Pinned) {
		return
	}
	c.refusals = append(c.refusals, c.differences(cmp.Or(c.asked, c.cfg.Target), "the target")...)
	if c.asked == "" && slices.Contains(c.prof.Targets(), c.cfg.ReadTarget) {
		c.warnings = append(c.warnings, c.differences(c.cfg.ReadTarget, "the read_target")...)
	}
}

// differences renders a target again, with the file's values.
func (c *check) differences(target, what string) (found []string) {
	var fromFile, withheld []string
	computed := false // a value from the file is made of other variables
	withFile := func(name string) (string, bool) {
		value, ok := c.env(name)
		if _, onHost := c.cfg.HostEnv(name); ok && !onHost {
			if strings.HasSuffix(name, "_PROFILES_DIR") { // the file never chooses what is opened
				return "", false
			}
			fromFile, computed = append(fromFile, name), computed || strings.Contains(value, "${")
		}
		return value, ok
	}
	lookup := c.lookup
	lookup.Env = withFile
	// An agent's template could work a secret out from whether the target changes, so it gets none.
	lookup.JobEnv = func(name string) (string, bool) {
		if slices.Contains(c.cfg.Env.Allow, name) {
			return withFile(name)
		}
		if _, set := c.env(name); set {
			withheld = append(withheld, name)
		}
		return "", false
	}
	theirs, err := profile.Load(lookup)
	if err != nil {
		return []string{"profiles.yml changed while it was read. Try again."}
	}
	if target != "" { // what only the default target's name reads is no matter
		fromFile, withheld, computed = nil, nil, false
	}
	rendered, err := theirs.Target(target)

	if withheld != nil {
		found = append(found, fmt.Sprintf("dbt would make %s from %s, which a profile inside the project is not given. "+
			"Allow each with --env, or run `dbtbox trust`; a value in a .env file needs --env-file too.", what, list(withheld)))
	}
	if fromFile != nil && (computed || !reflect.DeepEqual(contents(rendered, err), contents(c.prof.Target(target)))) {
		found = append(found, fmt.Sprintf("%[1]s sets %[2]s, which would change %[3]s in dbt, and dbtbox does not load that file by itself. "+
			"Name it with `--env-file %[1]s`, or set PYTHON_DOTENV_DISABLED=1 to go without it.", c.file.name, list(fromFile), what))
	}
	return found
}

// contents returns all that a target was rendered to, for comparing.
func contents(t *profile.Target, err error) []any {
	if err != nil {
		return []any{err.Error()}
	}
	all, remote := []any{t.Name, t.Public, t.Postgres, fmt.Sprint(t.Refusal)}, t.Remote
	if t.DuckDB != nil {
		local := *t.DuckDB
		remote, local.Remote = local.Remote, nil
		all = append(all, local)
	}
	if remote != nil {
		login, err := remote.Login("")
		all = append(all, remote.Local, login, fmt.Sprint(err))
	}
	return all
}

func list(names []string) string {
	const most = 10
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, printable(name))
	}
	if len(names) > most {
		shown = append(shown, "others")
	}
	return strings.Join(shown, ", ")
}

var plainName = regexp.MustCompile(`^[\w.-]{1,100}$`)

// printable hides a name that a template made for a terminal to obey.
func printable(name string) string {
	if !plainName.MatchString(name) {
		return "a variable with an odd name"
	}
	return name
}
