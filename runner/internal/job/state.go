package job

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/artifacts"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
)

const manifestFile = "manifest.json"

// CopyState puts the files that dbt's --state reads in the job's container, and returns their folder there.
func (j *Job) CopyState(ctx context.Context, from string) (dir string, _ error) {
	folder := j.newFolder()
	for _, name := range artifacts.StateFiles {
		file, err := j.openState(from, name)
		switch {
		case name != manifestFile && errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return "", stateFault(name, err)
		}
		copied, err := j.Copy(ctx, path.Join(folder, name), file)
		if err := errors.Join(err, file.Close()); err != nil {
			return "", err
		}
		dir = path.Dir(copied)
	}
	return dir, nil
}

// newFolder names a folder for a state's files that the container has not seen.
func (j *Job) newFolder() string {
	j.states++
	return fmt.Sprint("state", j.states)
}

func (j *Job) openState(folder, name string) (*os.File, error) {
	root, err := artifacts.OpenState(j.served(), folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return hostpath.Regular(root.OpenFile(name, hostpath.NoWait, 0))
}

func stateFault(name string, err error) error {
	if name == manifestFile {
		return fault.New(fault.InvalidParams, "--state has no manifest: %v.", err)
	}
	return fault.New(fault.InvalidParams, "--state can't be read: %v.", err)
}

func (j *Job) hasSaved() bool { return j.deferral.State != "" || j.Config().BaseManifest != "" }

// openSaved opens the manifest in a folder that the call named, or with none, base_manifest.
func (j *Job) openSaved(folder string) (*os.File, error) {
	if folder != "" {
		file, err := j.openState(folder, manifestFile)
		if err != nil {
			return nil, stateFault(manifestFile, err)
		}
		return file, nil
	}
	file, err := os.Open(j.Config().BaseManifest)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "The file that base_manifest names can't be read.").Because(err)
	}
	return file, nil
}

// savedBase puts that manifest in the job's container, once.
func (j *Job) savedBase(ctx context.Context, folder string) (*protocol.Base, error) {
	if j.saved[folder] == nil {
		dir, err := j.copySaved(ctx, folder)
		if err != nil {
			return nil, err
		}
		j.saved[folder] = &protocol.Base{Name: "the saved manifest", Manifest: path.Join(dir, manifestFile)}
	}
	return j.saved[folder], nil
}

func (j *Job) copySaved(ctx context.Context, folder string) (dir string, _ error) {
	if folder != "" {
		return j.CopyState(ctx, folder)
	}
	manifest, err := j.openSaved("")
	if err != nil {
		return "", err
	}
	defer manifest.Close()
	copied, err := j.Copy(ctx, path.Join(j.newFolder(), manifestFile), manifest)
	return path.Dir(copied), err
}

// giveState gives the container what a state: selector compares with: the job's base, if it has
// one, or else the default.
func (j *Job) giveState(ctx context.Context) (err error) {
	base := j.base
	if base == nil {
		if base, err = j.Base(ctx, ""); err != nil {
			return err
		}
		if base.Manifest == "" {
			j.Warnf("state: selectors compare with %s, so they miss what is committed. The operator can set base_manifest.", base.Name)
		}
	}
	_, err = j.exchange(ctx, protocol.Surround.Op, protocol.SurroundRequest{State: base})
	return err
}
