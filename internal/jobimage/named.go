package jobimage

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/dbtbox/dbtbox/images"
)

// Named returns one image that serves for all the recipes, under a name. A name with no tag gets
// the one that stands for the image's content.
func Named(recipes []images.Recipe, name string) (images.Recipe, error) {
	parsed, err := reference.ParseNormalizedNamed(name)
	if _, hasDigest := parsed.(reference.Digested); err != nil || hasDigest {
		return images.Recipe{}, fmt.Errorf("%q is not an image's name with an optional tag, such as registry.example.com/dbtbox-job", name)
	}
	all := recipes[0]
	for _, r := range recipes[1:] {
		all.Adapters = slices.Concat(all.Adapters, r.Adapters)
		if r.Adapters = all.Adapters; r.Tag() != all.Tag() {
			return images.Recipe{}, errors.New("the projects have different pins, and one image can't hold them all: name one project with --project-dir")
		}
	}
	if reference.IsNameOnly(parsed) {
		_, content, _ := strings.Cut(all.Tag(), ":")
		name += ":" + content
	}
	all.Name = name
	return all, nil
}
