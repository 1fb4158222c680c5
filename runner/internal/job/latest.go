package job

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"time"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/internal/runresults"
	"github.com/dbtbox/dbtbox/internal/targetdir"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/artifacts"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
)

// latest is the folder that has the newest of each artifact of a person's jobs on the project.
func (j *Job) latest() string { return targetdir.Of(j.Config().StateDir, j.terms.Project.Name) }

func (j *Job) served() hostpath.Projects { return hostpath.NewProjects(j.Config().ProjectDirs...) }

// KeepArtifacts saves what Execute returned: to dst or a folder of the job's own, and among the
// project's latest. It returns both folders, and warns of what it could not save.
func (b *Build) KeepArtifacts(made, dst string) (own, latest string) {
	state, assets := b.Config().StateDir, b.plan.Snapshot.Project.AssetPaths
	own, ownErr := artifacts.Save(b.served(), made, dst, state, b.ID(), assets...)
	latest, latestErr := artifacts.Save(b.served(), made, b.latest(), state, b.ID(), assets...)
	if err := cmp.Or(ownErr, latestErr); err != nil {
		b.Warnf("dbt's artifacts were not all saved: %v", err)
	}
	return own, latest
}

// KeepCompiled puts a person's compiled SQL among the project's latest artifacts, and returns its
// folder, or "" if it kept none. Nothing of an agent's goes there.
func (j *Job) KeepCompiled(files map[string]string) string {
	if !j.ForPerson() || len(files) == 0 {
		return ""
	}
	dir := filepath.Join(j.latest(), "compiled")
	if err := artifacts.WriteCode(dir, files); err != nil {
		j.Warnf("The compiled SQL was not all saved: %v", untrusted.FromJob(err.Error()))
	}
	return dir
}

// Resume reads the results in a folder, or else the project's latest, and gives the job that run's
// vars if it has none. It returns their path in the container. It must be the job's first request.
func (b *Build) Resume(ctx context.Context, folder string) (_ *runresults.Run, results string, _ error) {
	dir, err := filepath.Abs(cmp.Or(folder, b.latest()))
	if err != nil {
		return nil, "", err
	}
	run, err := runresults.Read(b.served(), dir)
	if errors.Is(err, fs.ErrNotExist) && folder == "" {
		return nil, "", fault.New(fault.InvalidParams, "No EXECUTION job on this project has left results to retry.").
			WithHint("For plain dbt's last run, give --state target.")
	} else if err != nil {
		return nil, "", fault.New(fault.InvalidParams, "The %s to retry can't be read: %v.", runresults.File, err)
	}
	if values := run.VarValues(); b.terms.Choice.Vars == "" && len(run.Args.Vars) > 0 {
		b.terms.Choice.Vars = string(run.Args.Vars)
		b.terms.Transcript.Screen.KeepPrivate(values...)
	}
	if err := b.checkSameTarget(ctx, run.Args); err != nil {
		return nil, "", err
	}
	b.terms.Transcript.Emit(protocol.Event{Notice: true, Text: untrusted.Sprintf(
		"Retrying the `%s` that ended at %s.", run.Command(), run.Metadata.Generated.Local().Format(time.DateTime))})
	results, err = b.CopyArtifact(ctx, dir, runresults.File)
	return run, results, err
}

// checkSameTarget keeps a file that an agent can write from choosing where a job builds.
func (b *Build) checkSameTarget(ctx context.Context, earlier runresults.Args) error {
	plan, err := b.prepare(ctx)
	if err != nil {
		return err
	}
	profile, err := b.terms.Project.Profile()
	if err != nil {
		return err
	}
	for _, choice := range []struct{ flag, was, is string }{
		{"profile", cmp.Or(earlier.Profile, plan.Snapshot.Project.Profile, plan.Setup.Profile), plan.Setup.Profile},
		{"target", cmp.Or(earlier.Target, profile.DefaultTarget), plan.Target.Name},
	} {
		if choice.was != choice.is {
			return fault.New(fault.InvalidParams, "That run had the %s %.100q, and this job has %q.", choice.flag, choice.was, choice.is).
				WithHint("To go on there, name it with --%s.", choice.flag)
		}
	}
	return nil
}

// CopyArtifact puts one file of a folder of artifacts in the job's container, and returns its path there.
func (b *Build) CopyArtifact(ctx context.Context, folder, name string) (string, error) {
	file, err := b.openState(folder, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return b.Copy(ctx, path.Join(b.newFolder(), name), file)
}
