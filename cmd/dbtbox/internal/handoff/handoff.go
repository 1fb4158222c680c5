// Package handoff lets a command have a running server do its READ_ONLY job, and so use that
// server's waiting containers. The server must be the same program, of the same user, with the same
// settings, so that the answer is the one that the command would have got by itself.
//
// A server listens on a socket in a folder of the state folder that only its user can enter. The
// command sends an offer, and the server a stream of replies, in gob. Closing the stream cancels the job.
package handoff

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/text"
)

// withSocket calls use with the address of the socket in an owner's folder.
func withSocket[T any](dir string, use func(*net.UnixAddr) (T, error)) (none T, _ error) {
	folder, err := os.Open(dir)
	if err != nil {
		return none, err
	}
	defer folder.Close()
	if runtime.GOOS == "linux" { // an address has room for only about a hundred bytes
		dir = fmt.Sprintf("/proc/self/fd/%d", folder.Fd())
	}
	return use(&net.UnixAddr{Name: filepath.Join(dir, "commands")})
}

// An offer is a job, and all else that its answer could depend on.
type offer struct {
	Tool  string
	Args  json.RawMessage
	Style text.Style
	From  setting
}

// A reply with neither field says that the server is at work on the offer. One that declines it sends nothing.
type reply struct {
	Event  *runner.Event
	Answer *Answer
}

// An Answer is a job's result, ready to print.
type Answer struct {
	JSON  json.RawMessage // the whole result
	Text  string          // the tool's part of it
	Cause string          // of its error
}
