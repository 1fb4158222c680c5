package profile

import (
	"errors"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// splitPlugins publishes the plugins whose configuration can hold no secret. dbtbox can't tell what
// a plugin's text means, so in a trusted profile any text counts as one. The others have only what
// an agent could have written, or jobs may see.
func (s *duckSplit) splitPlugins() {
	if s.unrendered("plugins") {
		return
	}
	var public []any
	s.each("plugins", func(item *entry) {
		item.require("module")
		private := s.mayHoldSecret(item.text("module") + item.text("alias"))
		known := !s.trusted || item.text("module") == "excel"
		eachValue("", item.mapping("config"), func(name string, v any) {
			text, isText := v.(string)
			private = private || secretName.MatchString(name) || isText && (!known || s.mayHoldSecret(text))
		})
		if private {
			s.withhold("plugins", false)
		} else {
			public = append(public, item.pick(keys("module alias config")))
		}
	})
	if public != nil {
		s.public["plugins"] = public
	}
}

// eachValue calls f with each scalar in v and its nearest key.
func eachValue(key string, v any, f func(key string, v any)) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			eachValue(key, item, f)
		}
	case map[string]any:
		for k, item := range v {
			eachValue(k, item, f)
		}
	default:
		f(key, v)
	}
}

// splitFilesystems publishes those of fsspec's that stay on the machine and have no arguments.
func (s *duckSplit) splitFilesystems() {
	if s.unrendered("filesystems") {
		return
	}
	var public []any
	s.each("filesystems", func(item *entry) {
		if len(item.values) == 1 && keys("file local memory").has(item.text("fs")) {
			public = append(public, item.values)
		} else {
			s.withhold("filesystems", true)
		}
	})
	if public != nil {
		s.public["filesystems"] = public
	}
}

// findModules resolves module_paths, whose Python files jobs get.
func (p *Profile) findModules(s *duckSplit) {
	list := s.list("module_paths")
	if len(list) > maxItems {
		s.failf("`module_paths` has more than the limit of %d items", maxItems)
		return
	}
	for _, item := range list {
		written, ok := item.(string)
		dir, info, err := p.disk.resolve(written)
		switch {
		case !ok:
			s.failf("each of `module_paths` must be text; put quotes around it")
		case !s.trusted && (err != nil || !hostpath.Within(p.disk.project, dir) || isHidden(dir[len(p.disk.project):])):
			s.fail(untrusted("one of its `module_paths` is hidden, or is not inside the project"))
		case errors.Is(err, errLinkLeaves):
			s.failf("`module_paths`: %w; for safety, write the folder's real path in the profile", err)
		case err != nil:
			s.failf("`module_paths`: %w", err)
		case info != nil && !info.IsDir():
			s.failf("each of `module_paths` must be a folder")
		case !slices.Contains(s.local.ModulePaths, dir):
			s.local.ModulePaths = append(s.local.ModulePaths, dir)
		}
	}
}

func isHidden(rel string) bool { return strings.Contains(rel, "/.") }
