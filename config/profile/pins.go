package profile

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const pinVersion = 1

// Pins records which profiles inside projects the operator trusts. The zero
// value trusts none. Each pin is a file of its own, so writers need no lock.
type Pins struct{ dir string }

// A pin covers one profile, not the whole file: the agent chooses the profile
// in dbt_project.yml, and the operator reviewed only this one.
type pin struct {
	Version int    `json:"version"`
	Path    string `json:"path"`
	Profile string `json:"profile"`
	SHA256  string `json:"sha256"`
}

// OpenPins returns the pins kept under stateDir. It touches no file.
func OpenPins(stateDir string) Pins { return Pins{dir: filepath.Join(stateDir, "trust")} }

func pinOf(p *Profile) pin {
	return pin{Version: pinVersion, Path: p.Path, Profile: p.Name, SHA256: hex.EncodeToString(p.sum[:])}
}

// Pin trusts p as it was when loaded, so an edit made during the review is not
// trusted. It takes effect from the next Load.
func (s Pins) Pin(p *Profile) error {
	file, err := s.file(p)
	if err != nil {
		return err
	}
	data, err := json.Marshal(pinOf(p))
	if err == nil {
		err = replaceFile(file, append(data, '\n'))
	}
	if err != nil {
		return fmt.Errorf("pinning %v: %w", p, err)
	}
	return nil
}

// Unpin withdraws trust in p, if it had any.
func (s Pins) Unpin(p *Profile) error {
	file, err := s.file(p)
	if err != nil {
		return err
	}
	if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("unpinning %v: %w", p, err)
	}
	return nil
}

// has counts a pin that is damaged, of another version or within an agent's
// reach as no pin. Pinning again repairs it or says what is wrong.
func (s Pins) has(p *Profile) bool {
	file, err := s.file(p)
	if err != nil {
		return false
	}
	var stored pin
	data, err := readRegular(file)
	return err == nil && json.Unmarshal(data, &stored) == nil && stored == pinOf(p)
}

func (s Pins) file(p *Profile) (string, error) {
	if s.dir == "" {
		return "", errors.New("there is no state folder to keep pins in; give one with --state-dir")
	}
	dir, err := filepath.Abs(s.dir)
	if err == nil {
		dir, _, err = p.disk.resolve(dir)
	}
	if err != nil {
		return "", fmt.Errorf("finding %s: %w", s.dir, err)
	}
	if p.disk.served.Hold(dir) {
		return "", fmt.Errorf("%s is inside a project, where an agent could forge a pin; give another --state-dir", s.dir)
	}
	return filepath.Join(dir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(p.Path+"\x00"+p.Name)))), nil
}

// replaceFile writes a file of mode 0600 that is never seen half written.
func replaceFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".pin-*")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}
