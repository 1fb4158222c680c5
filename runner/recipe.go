package runner

import (
	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/images"
)

// RecipeFor returns the job image for a dbt adapter type.
func RecipeFor(_ *config.Config, adapter string) images.Recipe {
	return images.Recipe{Adapters: []string{adapter}}
}
