package profile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// maxFileSize bounds profiles.yml, a pin and a key file.
const maxFileSize = 1 << 20

var errLinkLeaves = hostpath.ErrLeaves

// disk resolves the paths that a profile names, knowing which folders an agent
// can edit. Its answers hold for the moment of the call: whoever opens a path
// later must follow no link in it.
type disk struct {
	project, home string
	served        hostpath.Projects
}

func newDisk(l Lookup) (*disk, error) {
	d := &disk{home: l.Home}
	dirs := append([]string{l.ProjectDir}, l.Served...)
	given := hostpath.NewProjects(dirs...)
	for i, dir := range dirs {
		var err error
		if dirs[i], _, err = given.Resolve(dir); err != nil {
			return nil, fmt.Errorf("finding the project folder %s: %w", dir, err)
		}
	}
	d.project, d.served = dirs[0], hostpath.NewProjects(dirs...)
	return d, nil
}

func (d *disk) expandHome(path string) string {
	if d.home != "" && hostpath.Within("~", path) {
		return d.home + path[1:]
	}
	return path
}

// resolve is hostpath's Resolve for a path that may be relative to the project.
func (d *disk) resolve(path string) (string, fs.FileInfo, error) {
	if path = d.expandHome(path); !filepath.IsAbs(path) {
		path = d.project + "/" + path // not Join: ".." after a link is not lexical
	}
	return d.served.Resolve(path)
}

func readStart(path string, n int64) ([]byte, error) {
	f, err := hostpath.OpenFile(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, n))
	return data, errors.Join(err, f.Close())
}

func readRegular(path string) ([]byte, error) {
	data, err := readStart(path, maxFileSize+1)
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", path, maxFileSize)
	}
	return data, err
}
