package gitbase

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5/helper/polyfill"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

const (
	// maxSetting bounds .git files, back-pointers and the configuration.
	maxSetting = 1 << 20
	// streamAbove is the size past which go-git streams an object.
	streamAbove = 1 << 20
)

var errForeign = fmt.Errorf("%w: `.git` leads to a repository that does not point back at this folder; "+
	"for a worktree that was moved, run `git worktree repair`", ErrUnreadable)

type repository struct {
	worktree string // the host folder that commits describe
	files    gitFS
	storage  *filesystem.Storage
}

// find opens the repository of the nearest .git at or above dir.
func find(dir string) (*repository, error) {
	for ; ; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return open(dir, info.Mode())
		}
		if dir == filepath.Dir(dir) {
			return nil, fmt.Errorf("%w: run `git init` and commit it", ErrNoRepository)
		}
	}
}

func open(worktree string, dotGit fs.FileMode) (*repository, error) {
	top, err := hostpath.OpenRoot(worktree)
	if err != nil {
		return nil, unreadable(err)
	}
	defer top.Close()

	var files gitFS
	switch {
	case dotGit.IsDir():
		files.root, err = top.OpenRoot(".git/.")
	case dotGit.IsRegular():
		files, err = followGitFile(top, worktree)
	default:
		err = errForeign
	}
	if err != nil {
		return nil, unreadable(err)
	}
	options := filesystem.Options{LargeObjectThreshold: streamAbove, MaxOpenDescriptors: 16}
	repo := &repository{
		worktree: worktree, files: files,
		storage: filesystem.NewStorageWithOptions(polyfill.New(files), cache.NewObjectLRU(32*cache.MiByte), options),
	}
	extensions := readConfig(files.root).Section("extensions")
	for key, supported := range map[string]string{"objectFormat": "sha1", "refStorage": "files"} {
		if value := extensions.Option(key); value != "" && value != supported {
			repo.close()
			return nil, fmt.Errorf("%w: `extensions.%s` is %.20q, and only %q is supported", ErrUnreadable, key, value, supported)
		}
	}
	return repo, nil
}

func (r *repository) close() {
	_ = r.storage.Close()
	_ = r.files.root.Close()
}

func (r *repository) isShallow() bool { return readSetting(r.files.root, "shallow") != "" }

// followGitFile opens the repository of a linked worktree or a submodule. The
// agent can write any path into .git, so the repository has to name this
// worktree in turn. That is read through the opened folder, leaving no moment
// to swap it, and `commondir` is never believed.
func followGitFile(top *os.Root, worktree string) (gitFS, error) {
	target, ok := strings.CutPrefix(readSetting(top, ".git"), "gitdir: ")
	if !ok {
		return gitFS{}, errForeign
	}
	gitDir := hostpath.Follow(relativeTo(worktree, target))
	common, private := gitDir, ""
	if parent := filepath.Dir(gitDir); filepath.Base(parent) == "worktrees" {
		common, private = filepath.Dir(parent), path.Join("worktrees", filepath.Base(gitDir))
	}
	root, err := hostpath.OpenRoot(common)
	if err != nil {
		return gitFS{}, errForeign
	}
	var back string
	if private == "" {
		back = readConfig(root).Section("core").Option("worktree")
	} else if dir, ok := strings.CutSuffix(readSetting(root, path.Join(private, "gitdir")), "/.git"); ok {
		back = dir
	}
	if back == "" || !leadsTo(gitDir, back, worktree) {
		_ = root.Close()
		return gitFS{}, errForeign
	}
	return gitFS{root: root, private: private}, nil
}

// leadsTo reports whether p, relative to base, names dir. Only links above the
// last name are followed, so a link can't pose as another worktree's folder.
func leadsTo(base, p, dir string) bool {
	p = relativeTo(base, p)
	return filepath.Join(hostpath.Follow(filepath.Dir(p)), filepath.Base(p)) == dir
}

func relativeTo(base, p string) string {
	if filepath.IsAbs(p) {
		return p
	}
	return filepath.Join(base, p)
}

// readSetting returns a small file's text, or "" if it can't be read.
func readSetting(root *os.Root, name string) string {
	f, err := hostpath.Regular(root.OpenFile(name, hostpath.NoWait, 0))
	if err != nil {
		return ""
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSetting))
	if err != nil {
		return ""
	}
	return string(bytes.TrimSpace(text))
}

// readConfig returns as much of the configuration as parses.
func readConfig(root *os.Root) *config.Config {
	cfg := config.New()
	_ = config.NewDecoder(strings.NewReader(readSetting(root, "config"))).Decode(cfg)
	return cfg
}

// unreadable words an error from the repository, without any host path. It does
// not wrap the cause, lest a missing object be taken for a file that never was.
func unreadable(err error) error {
	if errors.Is(err, ErrUnreadable) {
		return err
	}
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		return fmt.Errorf("%w: an object is missing, as in a shallow, partial or `--shared` clone; "+
			"run `git fetch --unshallow`, `git backfill` or `git repack -a`", ErrUnreadable)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%w: %.200q", ErrUnreadable, err.Error())
}
