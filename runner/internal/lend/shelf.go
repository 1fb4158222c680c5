package lend

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"sync"
)

// A Shelf is the files that one job may read. A file that can be linked is there at once. Any other
// waits until the job asks for it, and has an unreadable stand-in, so that no pattern passes over it.
// It is safe for concurrent use.
type Shelf struct {
	mirror *Mirror
	root   string

	mu      sync.Mutex
	waiting map[string]string // host paths by name
}

// NewShelf returns an empty shelf in root, a folder that the job can't write.
func NewShelf(mirror *Mirror, root string) *Shelf {
	return &Shelf{mirror: mirror, root: root, waiting: map[string]string{}}
}

// Add puts files below a folder of the shelf. A name that is taken keeps what it has.
func (s *Shelf) Add(ctx context.Context, folder string, files []File) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range files {
		if err := errors.Join(ctx.Err(), s.add(path.Join(folder, file.Name), file.Path)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Shelf) add(name, source string) error {
	dst := path.Join(s.root, name)
	if _, err := os.Lstat(dst); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolder(path.Dir(dst), 0o755); err != nil {
		return err
	}
	f, err := open(source)
	switch {
	case err == nil:
		defer f.Close()
		if s.mirror.link(f, dst) {
			return nil
		}
		s.waiting[name] = source
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, errKey):
		return nil
	}
	return os.WriteFile(dst, nil, 0)
}

// Fetch copies those of the names that wait, and returns the names that still do.
func (s *Shelf) Fetch(ctx context.Context, names []string) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if source, ok := s.waiting[name]; ok {
			delete(s.waiting, name)
			if err := s.fetch(ctx, source, path.Join(s.root, name)); err != nil {
				return nil, err
			}
		}
	}
	return slices.Sorted(maps.Keys(s.waiting)), nil
}

// fetch replaces a stand-in in one step, since another of the job's threads may be listing its folder.
func (s *Shelf) fetch(ctx context.Context, source, dst string) error {
	f, err := open(source)
	if err != nil {
		return err
	}
	defer f.Close()
	arriving := path.Join(s.root, "arriving")
	if err := s.mirror.Show(ctx, f, arriving); err != nil {
		return err
	}
	return os.Rename(arriving, dst)
}
