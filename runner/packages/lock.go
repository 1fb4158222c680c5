package packages

import (
	"cmp"
	"fmt"

	"go.yaml.in/yaml/v3"
)

const maxLockBytes = 1 << 20

// A Package is one entry of a lock file.
type Package struct {
	Name    string `json:"name"`
	Source  string `json:"source"` // hub, git, tarball or local
	Version string `json:"version,omitempty"`
}

// ReadLock lists the packages of a lock file, and refuses text that is not one. It leaves out
// their addresses, which can hold a token.
func ReadLock(lock []byte) ([]Package, error) {
	if len(lock) > maxLockBytes {
		return nil, fmt.Errorf("%s is %w: it is larger than %d MiB", LockFile, ErrRefused, maxLockBytes>>20)
	}
	var file struct {
		Packages []struct{ Name, Package, Version, Git, Revision, Tarball, Local string }
	}
	if yaml.Unmarshal(lock, &file) != nil {
		return nil, fmt.Errorf("%s is %w: it is not a list of pinned packages; delete it, and run `dbtbox deps` again", LockFile, ErrRefused)
	}
	listed := []Package{}
	for _, p := range file.Packages {
		source := "hub"
		switch {
		case p.Git != "":
			source = "git"
		case p.Tarball != "":
			source = "tarball"
		case p.Local != "":
			source = "local"
		}
		// Before dbt 1.9, a lock file had no names.
		listed = append(listed, Package{cmp.Or(p.Name, p.Package, p.Local), source, cmp.Or(p.Version, p.Revision)})
	}
	return listed, nil
}
