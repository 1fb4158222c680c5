package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/cmd/dbtbox/internal/access"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/internal/adapters"
	"github.com/dbtbox/dbtbox/internal/jobimage"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/snapshot"
	"github.com/dbtbox/dbtbox/runner/text"
)

func (e *exam) examineProject(ctx context.Context, project runner.Survey) {
	// step runs a check if all that it needs has passed, and reports whether it passed too.
	step := func(name string, ready bool, run func() Check) bool {
		check := skipped(name)
		if ready {
			check = run()
		}
		check.Project = project.Dir
		e.found(check)
		return ready && check.Status != Failed
	}

	var found runner.SurveyedProfile
	exists := step("project", true, func() Check { return checkProject(project) })
	hasProfile := step("profile", exists, func() (check Check) {
		found, check = checkProfile(project)
		return check
	})
	hasPackages := step("packages", exists, func() Check { return checkPackages(ctx, project) })

	// The sandbox can be probed without a project, in the default image.
	targets := found.Targets
	if !hasProfile {
		targets = []*profile.Target{{Type: images.DefaultAdapter}}
	}
	pins, err := jobimage.Load(e.runner.Config.StateDir, project.Dir)
	hasImage := step("image", e.engineWorks, func() Check {
		if err != nil {
			return failed("image", err, pinsFix)
		}
		return e.checkImages(ctx, pins, targets)
	})
	confined := step("sandbox", hasImage, func() Check {
		if e.sandbox == nil {
			e.sandbox = new(e.checkSandbox(ctx, pins.Recipe(e.runner.Config.Image, targets[0].Type)))
		}
		return *e.sandbox
	})
	parses := step("parse", hasProfile && hasPackages && confined, func() Check { return e.checkParse(ctx, project) })
	var guard string
	step("connection", parses, func() (check Check) {
		guard, check = e.checkConnection(ctx, project, targets)
		return check
	})
	if guard != "" {
		step("guard", true, func() Check { return passed("guard", "%s", guard) })
	}
}

func checkProject(project runner.Survey) Check {
	file, err := project.Project()
	if err != nil {
		return failed("project", err, "Correct dbt_project.yml.")
	}
	return passed("project", "%s, in %s.", file.Name, project.Dir)
}

func checkProfile(project runner.Survey) (runner.SurveyedProfile, Check) {
	found, err := project.Profile()
	switch {
	case fault.CodeOf(err) == fault.Denied:
		return found, failed("profile", err, "Run `dbtbox trust`, or move profiles.yml to ~/.dbt.")
	case err != nil:
		return found, failed("profile", err, "Correct profiles.yml, or name its folder with --profiles-dir. Variables can come from --env-file.")
	}
	return found, passed("profile", "Target %s (%s), in %s.", found.Targets[0].Name, found.Targets[0].Type, found.Path)
}

func checkPackages(ctx context.Context, project runner.Survey) Check {
	warnings, err := project.Capture(ctx)
	switch {
	case errors.Is(err, snapshot.ErrPackagesMissing):
		return failed("packages", err, "Run `dbtbox deps`.")
	case err != nil:
		return failed("packages", err, "Change the file or the setting that is named above.")
	case len(warnings) > 0:
		return Check{
			Name: "packages", Status: Warning, Detail: strings.Join(warnings, "\n"),
			Fix: "If jobs need these files, move them into the project, or add their folder to allow_dirs.",
		}
	}
	return passed("packages", "None is missing.")
}

const pinsFix = "Read the project's file of packages, and run `dbtbox image build --from FILE`."

func (e *exam) checkImages(ctx context.Context, pins jobimage.Pins, targets []*profile.Target) Check {
	var tags []string
	for _, target := range targets {
		tag := pins.Recipe(e.runner.Config.Image, target.Type).Tag()
		present, err := e.hasImage(ctx, tag)
		switch {
		case err != nil:
			return failed("image", err, EngineFix(err))
		case !present && tag == e.runner.Config.Image.Name:
			return failed("image", fmt.Errorf("the engine lacks %s", tag), "Pull it, or correct image.name.")
		case !present:
			return failed("image", fmt.Errorf("%s, for %s, is not built", tag, target.Type), "Run `dbtbox image build`.")
		case !slices.Contains(tags, tag):
			tags = append(tags, tag)
		}
	}
	check := passed("image", "%s", strings.Join(tags, ", "))
	if drift := pins.Drift(); drift != "" {
		check.Status, check.Fix = Warning, pinsFix
		check.Detail += "\n" + drift
	} else if pins.File != "" {
		check.Detail += ", with the pins of " + pins.File
	}
	return check
}

// hasImage takes a cluster's on trust, since only a pod's start shows whether a node can pull it.
func (e *exam) hasImage(ctx context.Context, tag string) (bool, error) {
	if e.cluster != nil {
		return true, nil
	}
	return e.engine.HasImage(ctx, tag)
}

func (e *exam) checkParse(ctx context.Context, project runner.Survey) Check {
	result, err := e.run(ctx, "dbt_parse", project)
	if err != nil {
		return failed("parse", err, "Correct what dbt reports. A variable needs --env, and another dbt version image.dbt_version.")
	}
	var summary text.Writer
	result.RenderOutput(&summary)
	check := passed("parse", "%s", strings.TrimSpace(summary.String()))
	if len(result.Warnings) > 0 {
		check.Status, check.Fix = Warning, "`dbtbox parse` shows the warnings."
		check.Detail += fmt.Sprintf("\nWarnings: %d.", len(result.Warnings))
	}
	return check
}

// checkConnection also returns what a trial of the connector's guard showed, if there is one.
func (e *exam) checkConnection(ctx context.Context, project runner.Survey, targets []*profile.Target) (guard string, _ Check) {
	cfg, target := e.runner.Config, targets[0]
	if lack := access.MissingReader(cfg, targets); lack != "" && target.Remote != nil {
		return "", Check{Name: "connection", Status: Warning, Detail: lack, Fix: "Add that target to the profile, or correct read_target."}
	}
	now, other := access.Explain(cfg, target)
	if now != "" && (!cfg.Connect || !adapters.HasConnector(target.Type)) {
		return "", Check{Name: "connection", Status: Warning, Detail: now, Fix: other}
	}
	result, err := e.run(ctx, "dbt_debug", project)
	if err != nil {
		check := failed("connection", err, "")
		// On Postgres a job's hint is for an agent, which can only try again.
		if check.Fix == "" || target.Remote == nil && fault.CodeOf(err) != fault.Busy {
			check.Fix = "See that the warehouse is up, and that the target's address and login are right."
		}
		if f, ok := errors.AsType[*fault.Error](err); ok && target.Type == "duckdb" && e.cluster != nil {
			check.Fix = f.Hint
		}
		if target.Type == "duckdb" && strings.Contains(strings.ToLower(check.Detail), "extension") {
			check.Fix = "List the profile's extensions in image.duckdb_extensions, and run `dbtbox image build`."
		}
		if target.Type == "duckdb" && e.described.SELinux && strings.Contains(check.Detail, "Permission denied") {
			check.Fix = labelFix(cfg)
		}
		return "", check
	}
	var debug struct {
		Connection         struct{ Target, Database string }
		Versions           map[string]string
		Enforcement, Guard string
	}
	data, err := json.Marshal(result)
	if err := errors.Join(err, json.Unmarshal(data, &debug)); err != nil {
		return "", failed("connection", err, "Run `dbtbox debug`.")
	}
	check := passed("connection", "dbt %s reached %s as target %s.\n%s\n%s\n%s",
		cmp.Or(debug.Versions["dbt"], debug.Versions["dbt-core"]), debug.Connection.Database, debug.Connection.Target, debug.Enforcement, now, other)
	check.Detail = strings.TrimSpace(check.Detail)
	return debug.Guard, check
}

// run runs a READ_ONLY tool on the project. A job that failed is an error.
func (e *exam) run(ctx context.Context, tool string, project runner.Survey) (*runner.Result, error) {
	args, _ := json.Marshal(map[string]string{"project_dir": project.Dir}) // strings can't fail
	result, err := e.runner.Operator().Run(ctx, runner.Request{Tool: tool, Args: args})
	if err == nil && result.Error != nil {
		return nil, result.Error
	}
	return result, err
}
