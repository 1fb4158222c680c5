package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/internal/jobimage"
	"github.com/dbtbox/dbtbox/runner/text"
)

// savedPins returns the pins of each project, by its folder.
func (a *app) savedPins(notes io.Writer) (map[string]jobimage.Pins, error) {
	all := map[string]jobimage.Pins{}
	for _, project := range a.config.ProjectDirs {
		pins, err := jobimage.Load(a.config.StateDir, project)
		if err != nil {
			return nil, err
		}
		if all[project] = pins; pins.Drift() != "" {
			fmt.Fprintln(notes, "Warning:", text.OneLine(pins.Drift()), "To take the new ones, run `dbtbox image build --from FILE`.")
		}
	}
	return all, nil
}

// pinsFor returns the pins of each project as the flags leave them. It saves none.
func (a *app) pinsFor(flags imageFlags, notes io.Writer) (map[string]jobimage.Pins, error) {
	project := a.config.ProjectDirs[0]
	switch {
	case !flags.changePins():
		all, err := a.savedPins(notes)
		for _, pins := range all {
			if pins.SetsDBT && flags.settings.DBTVersion != "" {
				return nil, fmt.Errorf("the pins from %s choose dbt's version: give --dbt-version with --from, or drop them with --unpin", pins.File)
			}
		}
		return all, err
	case len(a.config.ProjectDirs) > 1 || !hostpath.IsProject(project):
		return nil, errors.New("pins are for one dbt project: run this in its folder, or name it with --project-dir")
	case flags.unpin:
		return map[string]jobimage.Pins{project: {}}, nil
	}

	pins, leftOut, err := jobimage.Take(project, flags.from, flags.settings.DBTVersion)
	if err != nil {
		return nil, err
	}
	old, _ := jobimage.Load(a.config.StateDir, project) // if they can't be read, all are new
	var w text.Writer
	if fresh := pins.Since(old); len(fresh) > 0 {
		w.Linef("New from %s: %s", pins.File, strings.Join(fresh, ", "))
	}
	for _, what := range leftOut {
		w.Linef("Left out: %s.", what)
	}
	fmt.Fprint(notes, w.String())
	return map[string]jobimage.Pins{project: pins}, nil
}
