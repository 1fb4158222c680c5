package jobimage

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	formatVersion = 1
	folder        = "image-pins"
)

// Each project has a file of its own, so writers need no lock.
func fileOf(stateDir, project string) string {
	return filepath.Join(stateDir, folder, fmt.Sprintf("%x.json", sha256.Sum256([]byte(project))))
}

// Load returns a project's pins. Pins that can't be read are an error, since jobs would otherwise
// run in another image and say nothing.
func Load(stateDir, project string) (Pins, error) { return load(fileOf(stateDir, project)) }

func load(file string) (Pins, error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return Pins{}, nil
	}
	var p Pins
	if err == nil {
		err = json.Unmarshal(data, &p)
	}
	if err == nil && p.Version != formatVersion {
		err = fmt.Errorf("their format is version %d, and this dbtbox reads version %d", p.Version, formatVersion)
	}
	if err != nil {
		return Pins{}, fmt.Errorf("read the image's pins in %s: %w; take them again with `dbtbox image build --from FILE`, or delete that file", file, err)
	}
	return p, nil
}

// All returns the pins of every project that has some.
func All(stateDir string) (all []Pins, err error) {
	entries, err := os.ReadDir(filepath.Join(stateDir, folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		p, err := load(filepath.Join(stateDir, folder, entry.Name()))
		if err != nil {
			return nil, err
		}
		all = append(all, p)
	}
	return all, nil
}

// Save makes p the project's pins, from its next job on. The zero value removes them.
func Save(stateDir, project string, p Pins) error {
	file := fileOf(stateDir, project)
	if p.File == "" {
		return os.RemoveAll(file)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(file), "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(json.NewEncoder(draft).Encode(p), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), file)
}
