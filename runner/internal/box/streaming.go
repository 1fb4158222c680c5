package box

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"github.com/dbtbox/dbtbox/internal/remote"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/sandbox"
)

// collectable bounds what one output brings to this machine's disk.
var collectable = remote.Bounds{Files: 250_000, Bytes: 4 << 30}

// On returns the Engine that gets files into the boxes of engine. dir and diskFault are as in Mounting.
func On(engine sandbox.Engine, dir string, diskFault func(error) error) Engine {
	if afar, ok := engine.(remote.Engine); ok {
		return streaming{afar, dir, diskFault}
	}
	return Mounting{engine, dir, diskFault}
}

// streaming is an Engine whose boxes are on other machines, and get their files from a keeper.
type streaming struct {
	engine    remote.Engine
	dir       string
	diskFault func(error) error
}

type streamed struct {
	remote.Box
	engine     streaming
	hasOutputs bool
	held       map[string]map[string]string // the hashes of the last Put, by folder
	collected  []string                     // folders of this machine's
}

func (e streaming) Start(ctx context.Context, spec Spec) (Box, error) {
	if len(spec.Mounts)+len(spec.Links)+len(spec.Views) > 0 {
		return nil, ErrNotShared
	}
	spec.Mounts = []sandbox.Mount{{Target: ReadOnlyDir}}
	if len(spec.Outputs) > 0 {
		spec.Mounts = append(spec.Mounts, sandbox.Mount{Target: WritableDir, Writable: true})
	}
	started, err := e.engine.StartRemote(ctx, spec.Spec)
	if err != nil {
		return nil, Reason(err)
	}
	s := &streamed{Box: started, engine: e, hasOutputs: len(spec.Outputs) > 0, held: map[string]map[string]string{}}
	if s.hasOutputs {
		err = s.change(ctx, func(k *remote.Keeper) error {
			for _, output := range spec.Outputs {
				k.MakeWritable(path.Join(WritableDir, output))
			}
			return nil
		})
	}
	if err != nil {
		return nil, errors.Join(err, s.Remove())
	}
	return s, nil
}

// Reason makes a fault of an engine's own reason for a box's failure. Any other error stays as it is.
func Reason(err error) error {
	reason, ok := errors.AsType[*remote.Error](err)
	if !ok {
		return err
	}
	f := &fault.Error{Code: fault.Unavailable, Message: reason.Message, Hint: cmp.Or(reason.Fix, "`dbtbox doctor` says more."), Cause: reason.Cause}
	if reason.Busy {
		f.Code = fault.Busy
	}
	if reason.Busy || reason.Passing {
		f.Hint = strings.TrimSpace("Try again. " + reason.Fix)
	}
	return f
}

func (s *streamed) Intact() bool { return s.Fresh() }

func (s *streamed) Put(ctx context.Context, folder string, files Files) error {
	held, wanted := s.held[folder], files.tree()
	s.held[folder] = wanted.hashes
	return s.change(ctx, func(k *remote.Keeper) error {
		// Removals come first, since a file may have become a folder or the reverse.
		for name, hash := range held {
			if wanted.hashes[name] != hash {
				k.Remove(path.Join(ReadOnlyDir, folder, name))
			}
		}
		for name, hash := range wanted.hashes {
			if held[name] == hash {
				continue
			}
			if err := send(k, wanted.source(name), path.Join(ReadOnlyDir, folder, name)); err != nil {
				return err
			}
		}
		return nil
	})
}

func send(k *remote.Keeper, source, name string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return k.Create(name, info.ModTime(), file)
}

func (s *streamed) Copy(ctx context.Context, name string, content io.Reader) error {
	return s.change(ctx, func(k *remote.Keeper) error { return k.Create(path.Join(ReadOnlyDir, name), time.Now(), content) })
}

func (s *streamed) Collect(ctx context.Context, output string) (string, error) {
	dir, err := os.MkdirTemp(s.engine.dir, "collected-")
	if err != nil {
		return "", s.engine.diskFault(err)
	}
	s.collected = append(s.collected, dir)
	return dir, s.change(ctx, func(k *remote.Keeper) error {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		return k.Collect(path.Join(WritableDir, output), root, collectable)
	})
}

// change has the keeper do some work, and waits for it. A failure ends the box, whose files are then unknown.
func (s *streamed) change(ctx context.Context, work func(*remote.Keeper) error) error {
	defer context.AfterFunc(ctx, func() { s.Box.Close() })()
	err := work(s.Keeper())
	if err == nil {
		if err = s.Keeper().Sync(); err == nil {
			return nil
		}
	}
	switch exit := s.Box.Close(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case exit.Cause != nil:
		return Reason(exit.Cause)
	case errors.Is(err, remote.ErrLost):
		return fault.New(fault.Unavailable, "The job's container ended while its files were on their way.").WithHint("Try again.").Because(err)
	case errors.Is(err, remote.ErrTooMuch):
		return fault.New(fault.LimitExceeded, "The job left more than %d files or %d GiB of artifacts, so none was kept.", collectable.Files, collectable.Bytes>>30)
	}
	return s.engine.diskFault(err)
}

// Close leaves the keeper only if there is something to collect.
func (s *streamed) Close() sandbox.Exit {
	if s.hasOutputs {
		return s.Stop()
	}
	return s.Box.Close()
}

// Remove ends a keeper that Close has left.
func (s *streamed) Remove() (err error) {
	if s.hasOutputs {
		err = s.Box.Close().Err
	}
	for _, dir := range s.collected {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}
