// Package dbtenv finds where plain dbt, in the same surroundings, would do something else than a
// job does: because of one of dbt's own variables, or of the .env file that dbt loads.
//
// It only reports. No value of that file reaches a job, a message or a choice of dbtbox's, since
// an agent can write it. The package knows nothing of tools or containers.
package dbtenv

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/config/profile"
)

// Findings are whole sentences that an agent may see: they name variables, and no value or host path.
type Findings struct {
	// Warnings are for a job that goes ahead. They include what Refusal says.
	Warnings []string
	// Refusal stops a job that builds, since dbt would build something else. It is nil if none would.
	Refusal error
}

// Check compares a job with plain dbt. prof was loaded with lookup, and asked is the target that
// the call names, or "". Call it before the target is rendered: a variable that is missing there
// may be one that the findings explain.
func Check(cfg *config.Config, lookup profile.Lookup, prof *profile.Profile, asked string) Findings {
	c := check{cfg: cfg, lookup: lookup, prof: prof, asked: asked}
	var err error
	if c.file, err = findDotenv(cfg, lookup.ProjectDir); err != nil {
		c.refusef("dbt loads %s, and dbtbox can't tell whether that changes the target: %v. "+
			"Mend the file, name it with --env-file, or set PYTHON_DOTENV_DISABLED=1 to go without it.", c.file.name, err)
	}
	c.choices()
	c.options()
	c.target()
	if c.ignored != nil {
		c.warnings = append(c.warnings, "dbtbox does not follow these variables of dbt's, and goes by its own flags and settings: "+
			strings.Join(c.ignored, ", ")+".")
	}
	found := Findings{Warnings: slices.Concat(c.refusals, c.warnings)}
	if c.refusals != nil {
		found.Refusal = errors.New(strings.Join(c.refusals, " "))
	}
	return found
}

// Missing returns a warning for each variable that the project read in vain, and dbt would have found.
// If a caller in another process names its variables, they take the place of this one's.
func Missing(cfg *config.Config, projectDir string, names []string, callers ...string) (warnings []string) {
	if len(names) == 0 {
		return nil
	}
	file, _ := findDotenv(cfg, projectDir) // Check reports one that can't be read
	for _, name := range names {
		_, onHost := cfg.HostEnv(name)
		if _, own := os.LookupEnv(name); callers != nil {
			onHost = onHost && !own || slices.Contains(callers, name)
		}
		_, inFile := file.values[name]
		var format string
		switch secret := strings.HasPrefix(name, "DBT_ENV_SECRET"); {
		case onHost && secret:
			format = "The project reads %[1]s, which is withheld from jobs. The operator can show it to deps alone, with egress.package_secrets."
		case onHost:
			format = "The project reads %[1]s, which is set on the host but withheld from jobs. The operator can allow it with `--env %[1]s`."
		case inFile && secret:
			format = "The project reads %[1]s, which dbt would take from %[2]s. The operator can show it to deps alone, with `--env-file` and egress.package_secrets."
		case inFile:
			format = "The project reads %[1]s, which dbt would take from %[2]s. The operator can allow it with `--env-file %[2]s --env %[1]s`."
		default:
			continue
		}
		warnings = append(warnings, fmt.Sprintf(format, printable(name), file.name))
	}
	return warnings
}

type check struct {
	cfg    *config.Config
	lookup profile.Lookup
	prof   *profile.Profile
	asked  string
	file   dotenv

	refusals, warnings []string
	ignored            []string // variables
}

func (c *check) refusef(format string, args ...any) {
	c.refusals = append(c.refusals, fmt.Sprintf(format, args...))
}

// env is dbt's environment: what is set already wins over the file.
func (c *check) env(name string) (string, bool) {
	if value, ok := c.cfg.HostEnv(name); ok {
		return value, true
	}
	value, ok := c.file.values[name]
	return value, ok
}

// choices looks at the variables that package config follows, where they did not have their way.
func (c *check) choices() {
	for _, choice := range []struct {
		name, what, instead string
		setting             string
		isUsed              func(value string) bool
	}{
		{"TARGET", "target", "--target", c.cfg.Target, func(name string) bool {
			return c.asked != "" || name == cmp.Or(c.cfg.Target, c.prof.DefaultTarget)
		}},
		{"PROFILE", "profile", "--profile", c.cfg.Profile, func(name string) bool { return name == c.prof.Name }},
		{"PROFILES_DIR", "profiles.yml", "--profiles-dir", c.cfg.ProfilesDir, func(dir string) bool {
			_, onHost := spell(c.cfg.HostEnv, "PROFILES_DIR")
			return c.cfg.ProfilesDir == "" && dir == onHost || c.isFolder(dir, cmp.Or(c.cfg.ProfilesDir, filepath.Dir(c.prof.Path)))
		}},
	} {
		spelled, value := spell(c.env, choice.name)
		if value == "" || choice.isUsed(value) {
			continue
		}
		_, inProcess := spell(os.LookupEnv, choice.name)
		_, onHost := spell(c.cfg.HostEnv, choice.name)
		switch _, named := c.cfg.HostEnv(spelled); {
		case !slices.Contains([]string{"", inProcess, onHost}, choice.setting): // the setting is the operator's own word
			c.ignored = append(c.ignored, spelled)
		case named:
			c.refusef("%s in the --env-file would make dbt use another %s, but a file inside a project can't choose that. "+
				"Choose it with %s, or move the file outside.", spelled, choice.what, choice.instead)
		default:
			c.refusef("%s in %s would make dbt use another %s, and dbtbox does not load that file by itself. "+
				"Choose it with %s, or name a copy outside the project with --env-file.", spelled, c.file.name, choice.what, choice.instead)
		}
	}
	if spelled, dir := spell(c.env, "PROJECT_DIR"); dir != "" && !c.isFolder(dir, c.lookup.ProjectDir) {
		c.ignored = append(c.ignored, spelled)
	}
	if spelled, hub := spell(c.env, "PACKAGE_HUB_URL"); hub != "" && strings.TrimSuffix(hub, "/")+"/" != c.cfg.Egress.PackageHub {
		c.ignored = append(c.ignored, spelled)
	}
}

// isFolder reports whether a variable's path names dir. Only the process's own is looked up on disk.
func (c *check) isFolder(path, dir string) bool {
	for _, name := range []string{"PROJECT_DIR", "PROFILES_DIR"} {
		if _, own := spell(os.LookupEnv, name); own == path {
			return sameFile(path, dir)
		}
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(c.lookup.Home, rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(c.lookup.ProjectDir, filepath.Dir(c.file.name), path)
	}
	return filepath.Clean(path) == dir
}

// options looks at the variables that stand for options of dbt's commands.
func (c *check) options() {
	for _, n := range narrowings {
		spelled, value := spell(c.env, n.name)
		_, handedOver := c.cfg.JobEnv(spelled)
		switch {
		case value == "" || n.isSwitch && isOff(value):
		case handedOver:
			c.warnings = append(c.warnings, fmt.Sprintf("dbt gets %s, as --env allows, so a build follows it. Other tools may not.", spelled))
		default:
			c.refusef("%[1]s changes what dbt builds, and dbtbox does not follow it. "+
				"Unset it and use %[2]s, or hand it to dbt with `--env %[1]s` (and --env-file, if a file sets it).", spelled, n.flags)
		}
	}
	for _, name := range others {
		spelled, value := spell(c.env, name)
		// dbt has DBT_HOST for serving docs, and many profiles have it for the warehouse.
		if value != "" && (spelled != "DBT_HOST" || !slices.Contains(c.prof.Review().Variables, spelled)) {
			c.ignored = append(c.ignored, spelled)
		}
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "DBT_ENV_CUSTOM_ENV_") && !slices.Contains(c.cfg.Env.Allow, name) {
			c.ignored = append(c.ignored, printable(name))
		}
	}
}
