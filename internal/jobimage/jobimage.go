// Package jobimage says which image a project's jobs run in: that of the operator's settings, with
// the pins that the operator once took from a file of the project's.
//
// The pins are a copy in the state folder. No job goes by the file itself, which an agent can edit.
// The package knows nothing of engines.
package jobimage

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/internal/pins"
)

// Pins are what was taken for one project. The zero value has none.
type Pins struct {
	Version int    `json:"version"` // of the stored format
	Project string `json:"project"`
	File    string `json:"file"`
	Digest  string `json:"digest"` // of what File said
	// SetsDBT means that DBTVersion, or else a pin, takes the place of the setting image.dbt_version.
	SetsDBT     bool     `json:"sets_dbt"`
	DBTVersion  string   `json:"dbt_version"`
	Required    []string `json:"required"`
	Constraints []string `json:"constraints"`
}

// Stamp stands for the sources of this dbtbox's worker. Every image that it builds holds the same.
var Stamp = sync.OnceValue(images.Recipe{}.Tag)

// Recipe returns the image of a project's jobs on an adapter.
func Recipe(cfg *config.Config, project, adapter string) (images.Recipe, error) {
	p, err := Load(cfg.StateDir, project)
	return p.Recipe(cfg.Image, adapter), err
}

// Recipe returns the image that the settings describe, with the pins.
func (p Pins) Recipe(settings config.Image, adapter string) images.Recipe {
	r := settings.Recipe(adapter)
	r.Pins, r.Constraints = p.Required, p.Constraints
	if p.SetsDBT {
		r.DBTVersion = p.DBTVersion
	}
	return r
}

// Take reads a uv.lock or a requirements file for a project, and names what it leaves out.
// dbtVersion, unless it is "", beats the file's.
func Take(project, file, dbtVersion string) (_ Pins, leftOut []string, err error) {
	if err := (images.Recipe{DBTVersion: dbtVersion}).Validate(); err != nil {
		return Pins{}, nil, err
	}
	if file, err = filepath.Abs(file); err != nil {
		return Pins{}, nil, err
	}
	found, digest, err := read(project, file)
	if err == nil {
		err = found.Fit(dbtVersion)
	}
	if errors.Is(err, pins.ErrUnsupportedDBT) {
		return Pins{}, nil, fmt.Errorf("%s: %w. A file may pin dbt-core 1.%d or a later 1.x.\n"+
			"Name the dbt yourself, as in --dbt-version 2.0 or --dbt-version 1.%[3]d, to take only the file's other packages", file, err, pins.OldestDBT)
	} else if err != nil {
		return Pins{}, nil, fmt.Errorf("%s: %w", file, err)
	}
	return Pins{
		Version: formatVersion, Project: project, File: file, Digest: digest, DBTVersion: dbtVersion,
		SetsDBT:  dbtVersion != "" || slices.ContainsFunc(slices.Concat(found.Required, found.Constraints), pins.Requirement.SetsDBT),
		Required: lines(found.Required), Constraints: lines(found.Constraints),
	}, found.LeftOut, nil
}

// Drift says, in a sentence, that the file is no longer what the pins were taken from. It is "" if it is.
func (p Pins) Drift() string {
	if p.File == "" {
		return ""
	}
	if _, digest, _ := read(p.Project, p.File); digest == p.Digest { // a file that can't be read has changed
		return ""
	}
	return p.File + " has changed since the image's pins were taken from it. Jobs keep the old pins."
}

// Since returns the pins that old lacks.
func (p Pins) Since(old Pins) []string {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Required, p.Constraints))))
	return slices.DeleteFunc(all, func(line string) bool {
		return slices.Contains(old.Required, line) || slices.Contains(old.Constraints, line)
	})
}

// read follows no link out of the project, and waits for no FIFO.
func read(project, file string) (_ pins.File, digest string, err error) {
	path, err := hostpath.NewProjects(project).Classify(file)
	if err != nil {
		return pins.File{}, "", err
	}
	f, err := hostpath.Open(path)
	if err != nil {
		return pins.File{}, "", err
	}
	defer f.Close()
	sum := sha256.New()
	found, err := pins.Read(io.TeeReader(f, sum), strings.Fields(os.Getenv("PIP_INDEX_URL")+" "+os.Getenv("PIP_EXTRA_INDEX_URL")))
	return found, fmt.Sprintf("%x", sum.Sum(nil)), err
}

func lines(requirements []pins.Requirement) (all []string) {
	for _, r := range requirements {
		all = append(all, r.String())
	}
	return all
}
