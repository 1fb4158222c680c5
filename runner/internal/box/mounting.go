package box

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/sandbox"
)

// Mounting is an Engine whose boxes mount folders of this machine's.
//
// A box's user is not ours, so those folders are open to all. What keeps the host's other users
// out is the 0700 folder above them.
type Mounting struct {
	Engine sandbox.Engine
	// Dir is where the boxes' folders are made. Files on its file system are linked, not copied.
	Dir string
	// DiskFault describes a failure to use Dir.
	DiskFault func(error) error
}

// Folders are the host's side of a box's mounts.
type Folders struct {
	ReadOnly string
	Writable string // "" if the box has no outputs
}

// ErrNotShared means that a box sees no folder of this machine's.
var ErrNotShared = errors.New("the job's container shares no folder with this machine")

// Shared returns the host's side of b's mounts, for a file that is lent and not put in.
func Shared(b Box) (Folders, error) {
	m, ok := b.(*mounted)
	if !ok {
		return Folders{}, ErrNotShared
	}
	return m.folders, m.check()
}

type mounted struct {
	sandbox.Box
	dir       string
	folders   Folders
	diskFault func(error) error
	held      map[string]map[string]string // the hashes of the last Put, by folder
}

// Start implements Engine.
func (e Mounting) Start(ctx context.Context, spec Spec) (Box, error) {
	dir, err := os.MkdirTemp(e.Dir, "box-")
	if err != nil {
		return nil, e.DiskFault(err)
	}
	m := &mounted{dir: dir, diskFault: e.DiskFault, held: map[string]map[string]string{}}
	if err = m.makeFolders(&spec); err != nil {
		err = e.DiskFault(err)
	} else {
		m.Box, err = e.Engine.Start(ctx, spec.Spec)
	}
	if err != nil {
		return nil, errors.Join(err, m.Remove())
	}
	return m, nil
}

func (m *mounted) makeFolders(spec *Spec) error {
	m.folders.ReadOnly = filepath.Join(m.dir, "ro")
	mounts := []sandbox.Mount{{Source: m.folders.ReadOnly, Target: ReadOnlyDir}}
	made := madeFolders{m.dir: true}
	err := made.add(m.folders.ReadOnly)
	for name, target := range spec.Links {
		link := filepath.Join(m.folders.ReadOnly, name)
		err = errors.Join(err, made.add(filepath.Dir(link)), os.Symlink(target, link))
	}
	if len(spec.Outputs) > 0 {
		m.folders.Writable = filepath.Join(m.dir, "rw")
		mounts = append(mounts, sandbox.Mount{Source: m.folders.Writable, Target: WritableDir, Writable: true})
	}
	// The top stays closed, so that the box can't swap a folder that we collect for a link.
	for _, output := range spec.Outputs {
		dir := filepath.Join(m.folders.Writable, output)
		err = errors.Join(err, made.add(dir), os.Chmod(dir, 0o777))
	}
	for _, view := range spec.Views {
		mount := sandbox.Mount{Source: filepath.Join(m.folders.ReadOnly, view.Folder), Target: view.Path}
		if slices.Contains(spec.Outputs, view.Folder) {
			mount.Source, mount.Writable = filepath.Join(m.folders.Writable, view.Folder), true
		}
		mounts, err = append(mounts, mount), errors.Join(err, made.add(mount.Source))
		if inside, ok := strings.CutPrefix(view.Path, ReadOnlyDir+"/"); ok { // the engine can't make it there
			err = errors.Join(err, made.add(filepath.Join(m.folders.ReadOnly, inside)))
		}
	}
	spec.Mounts = append(mounts, spec.Mounts...)
	return err
}

// check fails if the folders are gone. One that was made again would not be mounted.
func (m *mounted) check() error {
	if _, err := os.Lstat(m.folders.ReadOnly); err != nil {
		return m.diskFault(err)
	}
	return nil
}

// write makes a read-only folder if need be, and has fill write there.
func (m *mounted) write(folder string, fill func(dir string) error) error {
	if err := m.check(); err != nil {
		return err
	}
	dir := filepath.Join(m.folders.ReadOnly, folder)
	err := madeFolders{m.folders.ReadOnly: true}.add(dir)
	if err == nil {
		err = fill(dir)
	}
	if err != nil {
		return m.diskFault(err)
	}
	return nil
}

func (m *mounted) Intact() bool { return m.check() == nil }

func (m *mounted) Put(_ context.Context, folder string, files Files) error {
	before := m.held[folder]
	m.held[folder] = files.tree().hashes
	return m.write(folder, func(dir string) error { return Link(dir, files, before) })
}

func (m *mounted) Copy(_ context.Context, name string, content io.Reader) error {
	return m.write(filepath.Dir(name), func(dir string) error { return create(filepath.Join(dir, filepath.Base(name)), content) })
}

func (m *mounted) Collect(_ context.Context, output string) (string, error) {
	return filepath.Join(m.folders.Writable, output), m.check()
}

func (m *mounted) Remove() error { return os.RemoveAll(m.dir) }

// Fill makes a new read-only folder in a box that shares this machine's, and returns its path there.
// It is for the released API.
func Fill(b Box, folder string, fill func(dir string) error) (string, error) {
	m, ok := b.(*mounted)
	if !ok {
		return "", ErrNotShared
	}
	if err := m.write(folder, func(string) error { return nil }); err != nil {
		return "", err
	}
	if err := fill(filepath.Join(m.folders.ReadOnly, folder)); err != nil {
		return "", fault.Wrap(fault.Unavailable, err)
	}
	return path.Join(ReadOnlyDir, folder), nil
}
