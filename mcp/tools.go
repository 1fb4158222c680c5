package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/text"
)

// progressGap spaces out a call's notifications, since the project decides how many events there are.
const progressGap = 50 * time.Millisecond

// describe derives the annotations from the class. They inform the client, and enforce nothing.
func describe(tool *runner.Tool) *sdk.Tool {
	readOnly := tool.Class() == runner.ReadOnly
	return &sdk.Tool{
		Name:         tool.Name,
		Description:  tool.Description,
		InputSchema:  tool.InputSchema(),
		OutputSchema: tool.OutputSchema(),
		Annotations: &sdk.ToolAnnotations{
			ReadOnlyHint: readOnly, IdempotentHint: readOnly, DestructiveHint: new(!readOnly), OpenWorldHint: new(false),
		},
	}
}

// call runs a job. A job that fails is a result, not an error, or the SDK would drop its fields.
func (s *Server) call(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	result, err := s.run(ctx, runner.Request{
		Tool: req.Params.Name, Args: req.Params.Arguments, Progress: notifier(ctx, req),
	})
	if err != nil {
		return nil, err
	}
	structured, err := result.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var w text.Writer
	result.RenderOutput(&w)
	result.RenderProblems(&w)
	return &sdk.CallToolResult{
		Content:           []sdk.Content{&sdk.TextContent{Text: w.String()}},
		StructuredContent: json.RawMessage(structured),
		IsError:           result.Status != runner.Succeeded,
	}, nil
}

// notifier returns what reports a job's progress to the client, or nil if it didn't ask.
func notifier(ctx context.Context, req *sdk.CallToolRequest) func(runner.Event) {
	token := req.Params.GetProgressToken()
	if token == nil {
		return nil
	}
	var sent float64
	var last time.Time
	return func(e runner.Event) {
		if e.Printed || time.Since(last) < progressGap {
			return
		}
		message := text.OneLine(text.Cut(e.Text, 200))
		if e.Total > 0 {
			message = fmt.Sprintf("%d of %d: %s", e.Done, e.Total, message)
		}
		// The protocol wants a number that only rises, and a job's phases share no scale.
		sent, last = sent+1, time.Now()
		// A client that has gone cancels ctx.
		_ = req.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: sent, Message: message})
	}
}
