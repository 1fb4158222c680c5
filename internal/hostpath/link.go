package hostpath

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
)

// A Link is one that no agent could have made, and where it led when it was read.
type Link struct{ Path, Target string }

// LastLink returns the last link on the way to an absolute path, unless there is none or an agent
// could have made it.
func (ps Projects) LastLink(path string) (Link, bool) {
	for ; path != "/"; path = filepath.Dir(path) {
		if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSymlink {
			continue
		}
		parent, _, err := ps.Resolve(filepath.Dir(path))
		if _, owned := ps.ownerOf(filepath.Join(parent, filepath.Base(path))); owned || err != nil {
			break
		}
		return Link{Path: path}.Reread(), true
	}
	return Link{}, false
}

// Reread returns the link as it is now. One that leads nowhere is its own target.
func (l Link) Reread() Link {
	target, _, _ := Projects{}.Resolve(l.Path)
	return Link{l.Path, cmp.Or(target, l.Path)}
}
