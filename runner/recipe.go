package runner

import (
	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/images"
)

// RecipeFor returns the job image for a dbt adapter type.
func RecipeFor(cfg *config.Config, adapter string) images.Recipe { return cfg.Image.Recipe(adapter) }
