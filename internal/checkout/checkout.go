// Package checkout follows a project that the operator named by way of a link, which a tool such as
// git-sync points at a new folder for each commit. It reads no file of a project's.
package checkout

import (
	"path/filepath"
	"slices"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// Follow returns the settings with their folders where the links lead now. If no link has changed,
// that is cfg itself.
func Follow(cfg *config.Config) *config.Config {
	now := each(cfg.Links, hostpath.Link.Reread)
	if slices.Equal(now, cfg.Links) {
		return cfg
	}
	move := func(path string) string {
		if i := nearest(cfg.Links, path); i >= 0 {
			return filepath.Join(now[i].Target, path[len(cfg.Links[i].Target):])
		}
		return path
	}
	moved := *cfg
	moved.Links, moved.ProjectDirs, moved.EnvFile = now, each(cfg.ProjectDirs, move), move(cfg.EnvFile)
	moved.AllowDirs, moved.DataDirs, moved.OutputDirs = each(cfg.AllowDirs, move), each(cfg.DataDirs, move), each(cfg.OutputDirs, move)
	return &moved
}

// Names returns, for each project, the path by which it is known in calls and records. That is its
// folder, unless the folder is one of git-sync's, which are named for a commit.
func Names(cfg *config.Config) []string {
	return each(cfg.ProjectDirs, func(dir string) string {
		if i := nearest(cfg.Links, dir); i >= 0 && filepath.Base(filepath.Dir(cfg.Links[i].Target)) == ".worktrees" {
			return filepath.Join(cfg.Links[i].Path, dir[len(cfg.Links[i].Target):])
		}
		return dir
	})
}

// nearest returns the index of the link whose target holds path most closely, or -1.
func nearest(links []hostpath.Link, path string) int {
	best := -1
	for i, link := range links {
		if hostpath.Within(link.Target, path) && (best < 0 || len(link.Target) > len(links[best].Target)) {
			best = i
		}
	}
	return best
}

func each[T any](items []T, change func(T) T) []T {
	changed := slices.Clone(items)
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}
