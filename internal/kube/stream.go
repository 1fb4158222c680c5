package kube

import (
	"context"
	"io"
	"net/url"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/dbtbox/dbtbox/internal/enginekit"
)

// A stream is the input and output of a program that we run in a pod's keeper. Unlike a container's
// own, they pass no log.
type stream struct {
	*io.PipeReader
	*io.PipeWriter
	stderr enginekit.Tail

	done chan struct{} // closed before a read or a write fails for the program's end
	err  error         // once done
}

// exec starts the program. The stream is cut when ctx is done.
func (e *Engine) exec(ctx context.Context, pod, module string) *stream {
	stdin, toStdin := io.Pipe()
	fromStdout, stdout := io.Pipe()
	s := &stream{PipeReader: fromStdout, PipeWriter: toStdin, done: make(chan struct{})}
	opts := core.PodExecOptions{Container: keeperContainer, Command: program(module), Stdin: true, Stdout: true, Stderr: true}
	address := e.pods("POST").Name(pod).SubResource("exec").VersionedParams(&opts, e.params).URL()
	go func() {
		executor, err := e.executor(address)
		if err == nil {
			err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: &s.stderr})
		}
		s.err = err
		close(s.done)
		stdin.Close()
		stdout.Close()
	}()
	return s
}

// executor is kubectl's: a WebSocket, or SPDY where a server or a proxy takes none.
func (e *Engine) executor(address *url.URL) (remotecommand.Executor, error) {
	websocket, err := remotecommand.NewWebSocketExecutor(e.config, "GET", address.String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(e.config, "POST", address)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}

// greeted waits for the byte by which the program says that it is ready.
func (s *stream) greeted() bool {
	_, err := io.ReadFull(s, make([]byte, 1))
	return err == nil
}

// hangUp ends the program's input, and drops its output from now on.
func (s *stream) hangUp() {
	s.PipeWriter.Close()
	s.PipeReader.Close()
}

func (s *stream) isDone() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}
