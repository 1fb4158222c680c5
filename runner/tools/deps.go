package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/packages"
	"github.com/dbtbox/dbtbox/runner/text"
)

var deps = define(tool[depsInput, depsOutput]{
	Name:        "dbt_deps",
	Description: "Install the project's packages. Only the package folder and package-lock.yml are written, both or neither.",
	Example:     "dbtbox deps\ndbtbox deps --upgrade",
	Build: func(ctx context.Context, b *job.Build, in *depsInput) (*depsOutput, error) {
		listed, err := b.InstallPackages(ctx, in.Upgrade, in.Lock)
		if err != nil {
			return nil, err
		}
		return &depsOutput{Packages: listed, Total: len(listed)}, nil
	},
})

type depsInput struct {
	runner.DBTScope
	runner.DepsOptions
}

type depsOutput struct {
	Packages []packages.Package `json:"packages"`
	Total    int                `json:"total"`
}

func (o *depsOutput) Fit(room int) {
	o.Packages = o.Packages[:runner.FitCount(o.Packages, room-envelopeRoom)]
}

func (o *depsOutput) Render(w *text.Writer) {
	var rows [][]string
	for _, p := range o.Packages {
		rows = append(rows, []string{p.Name, p.Source, p.Version})
	}
	w.Table(nil, rows)
	w.Linef("%d package(s).", o.Total)
}
