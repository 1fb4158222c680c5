package handoff

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/owner"
	"github.com/dbtbox/dbtbox/runner/text"
)

// stallLimit is how long a command may leave its replies unread, such as when it is suspended.
const stallLimit = 10 * time.Second

type server struct {
	runner *runner.Runner
	own    setting
}

// Serve takes commands' jobs until ctx ends or stop is called. A job under way is then given up, and
// its command runs it again.
func Serve(ctx context.Context, r *runner.Runner) (stop func(), err error) {
	own, err := settingOf(r.Config)
	if err != nil {
		return nil, err
	}
	folder, err := owner.Claim(r.Config.StateDir)
	if err != nil {
		return nil, err
	}
	listener, err := withSocket(folder.Dir, func(at *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", at) })
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	listener.SetUnlinkOnClose(false) // it goes with the folder
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { listener.Close() })
	var work sync.WaitGroup
	work.Go(func() {
		defer listener.Close()
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			work.Go(func() { server{r, own}.answer(ctx, conn) })
		}
	})
	return func() {
		cancel()
		work.Wait()
		_ = folder.Close() // what is left goes with the next sweep
	}, nil
}

func (s server) answer(serving context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(serving, func() { conn.Close() })()
	var o offer
	if gob.NewDecoder(conn).Decode(&o) != nil {
		return
	}
	err := s.own.differs(o, s.runner)
	if running, _ := s.runner.Load(); running >= s.runner.Config.Limits.Jobs {
		err = errors.New("the server has no free slot")
	}
	if err != nil {
		s.runner.Log.Info("a command runs by itself", "cause", err)
		return
	}

	ctx, cancel := context.WithCancel(serving)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		cancel()
	}()
	replies := gob.NewEncoder(conn)
	var sending sync.Mutex
	send := func(r reply) {
		sending.Lock()
		defer sending.Unlock()
		if errors.Join(conn.SetWriteDeadline(time.Now().Add(stallLimit)), replies.Encode(r)) != nil {
			conn.Close()
		}
	}
	send(reply{})
	go func() {
		for {
			select {
			case <-time.After(patience / 4):
				send(reply{})
			case <-ctx.Done():
				return
			}
		}
	}()
	result, err := s.runner.Operator().Run(ctx, runner.Request{
		Tool: o.Tool, Args: o.Args, ReadOnly: true, Variables: slices.Collect(maps.Keys(o.From.Env)),
		Progress: func(e runner.Event) { send(reply{Event: &e}) },
	})
	if err != nil || serving.Err() != nil || mayFareBetterAlone(result) {
		return
	}
	if answer, err := answerOf(result, o.Style); err == nil {
		send(reply{Answer: answer})
	}
}

// mayFareBetterAlone knows that a command has a queue of its own, and waits for an image to be built
// or a person to log in.
func mayFareBetterAlone(r *runner.Result) bool {
	return r.Status == runner.Failed && (r.Error.Code == fault.Busy || r.Error.Code == fault.Unavailable)
}

func answerOf(result *runner.Result, style text.Style) (a *Answer, err error) {
	w := text.Writer{Style: style}
	result.RenderOutput(&w)
	a = &Answer{Text: w.String()}
	if e := result.Error; e != nil && e.Cause != nil {
		a.Cause = e.Cause.Error()
	}
	a.JSON, err = result.MarshalJSON()
	return a, err
}
