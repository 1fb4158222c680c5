package project

import (
	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/internal/jobimage"
	"github.com/dbtbox/dbtbox/runner/fault"
)

// Image returns the image of the project's jobs on an adapter. Its pins are read each time, so a
// running server follows `image build`.
func (p *Project) Image(adapter string) (images.Recipe, error) {
	recipe, err := jobimage.Recipe(p.cfg, p.lineage.firstDir, adapter)
	if err != nil {
		return images.Recipe{}, fault.New(fault.Unavailable, "The pins of this project's image can't be read.").
			WithHint("`dbtbox doctor` says more.").Because(err)
	}
	return recipe, nil
}
