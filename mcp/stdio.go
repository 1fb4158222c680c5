package mcp

import (
	"context"
	"fmt"
	"io"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// ServeStdio serves one client until it leaves or ctx ends, and neither is an error. When ctx ends
// it first waits for the calls under way.
func (s *Server) ServeStdio(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
	session, err := s.sdk.Connect(context.WithoutCancel(ctx), newStdioConn(in, out), nil)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		// A session that is closing drops the answers that it has yet to write.
		s.answering.Lock()
		s.answering.Unlock() //nolint:staticcheck // only waiting for the readers
		_ = session.Close()  // Wait has the error
	})()
	if err := session.Wait(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("the MCP session on stdio broke: %w", err)
	}
	return nil
}

// Check initialises the server for a client in this process, and returns how many tools it lists.
func (s *Server) Check(ctx context.Context) (int, error) {
	session, err := s.connect(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	listed, err := session.ListTools(ctx, nil)
	if err != nil {
		return 0, fmt.Errorf("list the tools: %w", err)
	}
	return len(listed.Tools), nil
}

// connect returns the session of a client in this process.
func (s *Server) connect(ctx context.Context, opts *sdk.ClientOptions) (*sdk.ClientSession, error) {
	ours, theirs := sdk.NewInMemoryTransports()
	if _, err := s.sdk.Connect(ctx, ours, nil); err != nil {
		return nil, err
	}
	return sdk.NewClient(&sdk.Implementation{Name: "dbtbox-check"}, opts).Connect(ctx, theirs, nil)
}
