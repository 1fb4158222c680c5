package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/cmd/dbtbox/doctor"
	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/internal/jobimage"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/sandbox"
)

// imageFlags are those of `image build`.
type imageFlags struct {
	adapters []string
	settings config.Image
	from     string
	tag      string
	unpin    bool
}

func (f imageFlags) changePins() bool { return f.from != "" || f.unpin }

func newImageCommand() *cobra.Command {
	var given imageFlags
	build := &cobra.Command{
		Use:   "build",
		Short: "Build the job image, unless the engine has it",
		Long: `Build the job image for the project's adapter, unless the engine has it, and print its tag.
Outside a project, that is the default image, for DuckDB and Postgres.

Jobs take their image from the settings under "image". Where the flags ask for another,
the command says what to save.

--from takes dbt's version and the Python packages from a file, as names and versions only.
The project's jobs keep those pins, whatever becomes of the file, until the next --from or --unpin.

--tag gives the image a name to push it by, for the setting image.name. A name with no tag gets
one that changes with the image's content. That one image has all the adapters.`,
		Example: indent(`dbtbox image build
dbtbox image build --from uv.lock
dbtbox image build --dbt-version 1.11 --package pandas --duckdb-extension spatial
dbtbox image build --adapter snowflake --wheel-dir /srv/wheels
dbtbox image build --tag registry.example.com/dbtbox-job`),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runImageBuild(cmd, given) },
	}
	flags := build.Flags()
	flags.SortFlags = false
	flags.StringVar(&given.from, "from", "", "A uv.lock or a requirements file to take the project's pins from.")
	flags.BoolVar(&given.unpin, "unpin", false, "Drop the pins that --from took.")
	build.MarkFlagsMutuallyExclusive("from", "unpin")
	flags.StringVar(&given.tag, "tag", "", "A name for the image in a registry, such as registry.example.com/dbtbox-job.")
	flags.StringSliceVar(&given.adapters, "adapter", nil, "A dbt adapter type, such as snowflake (default: the profile's).")
	flags.StringVar(&given.settings.DBTVersion, "dbt-version", "", "A release of dbt, or a minor version such as 1.11 or 2.0 for its newest.")
	flags.StringArrayVar(&given.settings.Packages, "package", nil, "Another Python package, such as 'pyarrow>=17'. May repeat.")
	flags.StringArrayVar(&given.settings.DuckDBExtensions, "duckdb-extension", nil, "A DuckDB extension to install. May repeat.")
	flags.StringVar(&given.settings.Base, "base", "", "The image to build on, with Python 3.11 or newer.")
	flags.StringVar(&given.settings.CABundle, "ca-bundle", "", "A PEM file of more authorities to trust while downloading packages.")
	flags.StringVar(&given.settings.WheelDir, "wheel-dir", "", "A folder of packages to install from, in place of an index.")

	image := &cobra.Command{
		Use: "image", Short: "Manage the job image",
		// Without these, a mistyped subcommand would print the help and succeed.
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	image.AddCommand(build, newImagePruneCommand())
	return image
}

func runImageBuild(cmd *cobra.Command, flags imageFlags) error {
	a, err := newApp(cmd)
	if err != nil {
		return err
	}
	pins, err := a.pinsFor(flags, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if flags.from != "" {
		flags.settings.DBTVersion = "" // it is kept with the pins
	}
	saved := a.config.Image
	a.config.Image.Name = "" // only --tag may replace a ready-made image
	if err := a.config.OverrideImage(flags.settings); err != nil {
		return err
	}
	needs, err := a.neededImages(flags.adapters)
	if err != nil {
		return err
	}
	recipes := a.recipesFor(needs, pins)
	if flags.tag != "" {
		named, err := jobimage.Named(recipes, flags.tag)
		if err != nil {
			return fmt.Errorf("--tag: %w", err)
		}
		recipes, a.config.Image.Name = []images.Recipe{named}, named.Name
	}
	tags, err := a.buildImages(cmd, recipes)
	if err != nil {
		return err
	}
	first := needs[0]
	if flags.changePins() { // only now, so that a failed build leaves jobs as they were
		if err := jobimage.Save(a.config.StateDir, first.project, pins[first.project]); err != nil {
			return fmt.Errorf("save the pins: %w", err)
		}
	}

	var toSave string
	if pins[first.project].Recipe(saved, first.adapter).Tag() != tags[0] {
		toSave = a.config.Image.YAML()
		fmt.Fprint(cmd.ErrOrStderr(), text.Clean(fmt.Sprintf("\nJobs don't use this image yet. Save this in %s%s:\n\n%s\n",
			cmp.Or(a.config.File, config.DefaultFile()), unsetImageVariables(), toSave)))
	}
	if a.config.Format == "json" {
		return printJSON(cmd.OutOrStdout(), struct {
			Images []string `json:"images"`
			Save   string   `json:"save,omitempty"`
		}{tags, toSave})
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(tags, "\n"))
	return err
}

// unsetImageVariables names the variables that would beat the file's image settings.
func unsetImageVariables() (clause string) {
	for _, s := range config.Settings() {
		if strings.HasPrefix(s.Key, "image.") && os.Getenv(s.Variable()) != "" {
			clause = cmp.Or(clause, ", and unset") + " " + s.Variable()
		}
	}
	return clause
}

// outsideAnyProject reports whether no project was named, and the working directory is none.
func (a *app) outsideAnyProject() bool {
	here, _ := os.Stat(".") // on failure it is the same as no file
	project, _ := os.Stat(a.config.ProjectDirs[0])
	_, err := os.Lstat("dbt_project.yml")
	return errors.Is(err, fs.ErrNotExist) && len(a.config.ProjectDirs) == 1 && os.SameFile(here, project)
}

// An imageNeed is an adapter that a project's jobs use.
type imageNeed struct{ project, adapter string }

// neededImages returns the adapters that were named, or else the profiles'.
func (a *app) neededImages(adapters []string) (needs []imageNeed, err error) {
	if len(adapters) == 0 && a.outsideAnyProject() {
		adapters = []string{images.DefaultAdapter}
	} else if len(adapters) == 0 {
		if _, needs, err = a.readProfiles(); err != nil {
			return nil, fmt.Errorf("%w\nThe profile names the adapter to install. To build without it, give --adapter", err)
		}
	}
	for _, project := range a.config.ProjectDirs {
		for _, adapter := range adapters {
			needs = append(needs, imageNeed{project, adapter})
		}
	}
	return needs, nil
}

// readProfiles returns the targets that jobs may use, the variables that they read, and their images.
func (a *app) readProfiles() (all runner.SurveyedProfile, needs []imageNeed, err error) {
	err = a.withRunnerOn(a.engine, false, func(r *runner.Runner) error { // no job runs, so no cluster is needed
		for _, project := range r.Surveys() {
			project.Lenient = true // a refused target needs an image too
			found, err := project.Profile()
			if err != nil {
				return withHint(err)
			}
			all.Targets = append(all.Targets, found.Targets...)
			all.Variables = append(all.Variables, found.Variables...)
			for _, target := range found.Targets {
				needs = append(needs, imageNeed{project.Dir, target.Type})
			}
		}
		return nil
	})
	return all, needs, err
}

// recipesFor returns the image of each need. pins are by project.
func (a *app) recipesFor(needs []imageNeed, pins map[string]jobimage.Pins) (recipes []images.Recipe) {
	for _, need := range needs {
		recipes = append(recipes, pins[need.project].Recipe(a.config.Image, need.adapter))
	}
	return recipes
}

// buildImages builds the images that the engine lacks, and returns each image's tag once.
func (a *app) buildImages(cmd *cobra.Command, recipes []images.Recipe) (tags []string, err error) {
	ctx := cmd.Context()
	for _, recipe := range recipes {
		if slices.Contains(tags, recipe.Tag()) {
			continue
		}
		present, err := a.engine.HasImage(ctx, recipe.Tag())
		if err == nil && (!present || recipe.Name != "") { // a name says nothing of what its image holds
			err = a.engine.Build(ctx, recipe, func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), line) })
		}
		if errors.Is(err, sandbox.ErrUnavailable) {
			return nil, fmt.Errorf("%w\n%s", err, doctor.EngineFix(err))
		} else if err != nil {
			return nil, err
		}
		tags = append(tags, recipe.Tag())
	}
	return tags, nil
}

// withHint adds a fault's hint to its message.
func withHint(err error) error {
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Hint != "" {
		return fmt.Errorf("%w\n%s", err, e.Hint)
	}
	return err
}
