package job

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/snapshot"
)

// Clean removes the project's clean-targets and its latest artifacts, and returns the targets that
// were there. An agent can edit that list, so it is checked whole before anything is removed.
func (b *Build) Clean() (removed []string, _ error) {
	file, err := b.terms.Project.File()
	if err != nil {
		return nil, err
	}
	if file.CleanTargets == nil {
		return nil, fault.New(fault.DBTError, "clean-targets in dbt_project.yml is not a list of folders.")
	}
	var found []string
	for _, target := range file.CleanTargets {
		switch exists, err := b.mayClean(file, target); {
		case err != nil:
			return nil, fault.New(fault.Denied, "Nothing was removed, since clean-targets has %.200q, which %v.", target, err)
		case exists:
			found = append(found, target)
		}
	}
	root, err := hostpath.OpenRoot(b.terms.Project.Dir)
	if err != nil {
		return nil, fault.Wrap(fault.Unavailable, err)
	}
	defer root.Close()
	removed = []string{}
	for _, target := range found {
		if err := root.RemoveAll(target); err != nil {
			return removed, fault.Wrap(fault.Unavailable, err)
		}
		removed = append(removed, target)
	}
	if err := os.RemoveAll(b.latest()); err != nil {
		return removed, fault.Wrap(fault.Unavailable, err)
	}
	return removed, nil
}

// mayClean reports whether a target is a folder. Its error goes on from "which".
func (b *Build) mayClean(file snapshot.Project, target string) (bool, error) {
	// In lower case, as macOS takes either for the same folder.
	lower := strings.ToLower(target)
	sources := slices.Concat(file.ModelPaths, file.MacroPaths, file.TestPaths, file.SeedPaths,
		file.SnapshotPaths, file.AnalysisPaths, file.FunctionPaths, file.DocsPaths, file.AssetPaths)
	switch {
	case !filepath.IsLocal(target) || target == ".":
		return false, errors.New("is not below the project's folder")
	case slices.Contains(strings.Split(lower, "/"), ".git"):
		return false, errors.New("is git's")
	case slices.ContainsFunc(sources, func(source string) bool {
		source = strings.ToLower(source)
		return hostpath.Within(lower, source) || hostpath.Within(source, lower) && target != file.PackagesPath
	}):
		return false, errors.New("overlaps a folder of the project's own code")
	}
	path := filepath.Join(b.terms.Project.Dir, target)
	folder, err := hostpath.OpenFolder(path)
	if err == nil {
		return true, folder.Close()
	}
	if info, statErr := os.Lstat(path); errors.Is(statErr, fs.ErrNotExist) || statErr == nil && info.Mode().IsRegular() {
		return false, nil // dbt removes only folders
	}
	return false, fmt.Errorf("is reached through a link, or can't be opened (%w)", err)
}
