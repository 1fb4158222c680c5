package handoff

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/text"
)

// patience is how long a server may be silent. It may have been suspended.
const patience = 2 * time.Second

// Try offers a job to each running server. It returns nil if none saw it through, and the command
// must then run the job itself.
func Try(ctx context.Context, cfg *config.Config, request runner.Request, style text.Style) *Answer {
	own, err := settingOf(cfg)
	if err != nil {
		return nil
	}
	owners := filepath.Join(cfg.StateDir, "owners")
	entries, _ := os.ReadDir(owners) // with no folder, there is no server
	for _, entry := range entries {
		conn, err := withSocket(filepath.Join(owners, entry.Name()), func(at *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, at) })
		if err != nil {
			continue
		}
		answer, accepted := ask(ctx, conn, offer{request.Tool, request.Args, style, own}, request.Progress)
		if conn.Close(); accepted {
			return answer
		}
	}
	return nil
}

func ask(ctx context.Context, conn *net.UnixConn, o offer, progress func(runner.Event)) (_ *Answer, accepted bool) {
	if conn.SetWriteDeadline(time.Now().Add(patience)) != nil || gob.NewEncoder(conn).Encode(o) != nil {
		return nil, false
	}
	defer context.AfterFunc(ctx, func() { _ = conn.CloseWrite() })()
	for replies := gob.NewDecoder(conn); ; accepted = true {
		var r reply
		switch err := errors.Join(conn.SetReadDeadline(time.Now().Add(patience)), replies.Decode(&r)); {
		case err != nil:
			return nil, accepted
		case r.Answer != nil:
			return r.Answer, true
		case r.Event != nil:
			progress(*r.Event)
		}
	}
}

// Result returns all of the result but its output.
func (a *Answer) Result() (*runner.Result, error) {
	var result runner.Result
	if err := json.Unmarshal(a.JSON, &result); err != nil {
		return nil, err
	}
	if result.Error != nil && a.Cause != "" {
		result.Error.Cause = errors.New(a.Cause)
	}
	return &result, nil
}
