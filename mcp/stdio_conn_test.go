package mcp_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/dbtbox/dbtbox/mcp"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/runner/tools"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

func pingAs(id string) string { return `{"jsonrpc":"2.0","method":"ping","id":` + id + `}` }

func initializeFor(version string) string {
	return `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + version +
		`","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
}

const notification = `{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`

func newServer(t *testing.T) *mcp.Server {
	t.Helper()
	rig := runnertest.New(t, &sandboxtest.Engine{}, runner.Options{Tools: tools.All()})
	server, err := mcp.New(rig.Agent("stdio"), mcp.Options{Version: "test", Log: rig.Log})
	if err != nil {
		t.Fatal(err)
	}
	return server
}

// converse sends input and a last ping. It returns a summary of each line that comes back, in sorted
// order, once it has that many and the ping's answer shows that the server went on.
func converse(t *testing.T, server *mcp.Server, input io.Reader, lines int) (got []string) {
	t.Helper()
	stillOpen, hangUp := io.Pipe()
	fromServer, stdout := io.Pipe()
	served := make(chan error, 1)
	go func() {
		stdin := io.MultiReader(input, strings.NewReader("\n"+pingAs(`"last"`)+"\n"), stillOpen)
		served <- server.ServeStdio(context.Background(), io.NopCloser(stdin), stdout)
	}()
	wentOn := false
	for out := bufio.NewScanner(fromServer); out.Scan(); {
		if line := summary(t, out.Bytes()); line == `"last" ok` {
			wentOn = true
		} else {
			got = append(got, line)
		}
		if wentOn && len(got) >= lines {
			hangUp.Close()
		}
	}
	if err := <-served; err != nil || !wentOn {
		t.Errorf("the server ended with %v, after %q", err, got)
	}
	slices.Sort(got)
	return got
}

// summary gives an answer's id and its code or "ok", and a batch's in brackets.
func summary(t *testing.T, line []byte) string {
	t.Helper()
	var batch []json.RawMessage
	if json.Unmarshal(line, &batch) == nil {
		var all []string
		for _, answer := range batch {
			all = append(all, summary(t, answer))
		}
		slices.Sort(all)
		return "[" + strings.Join(all, ", ") + "]"
	}
	var answer struct {
		JSONRPC    string
		ID, Result json.RawMessage
		Error      *struct{ Code int }
	}
	if err := json.Unmarshal(line, &answer); err != nil || answer.JSONRPC != "2.0" || (answer.Result == nil) == (answer.Error == nil) {
		t.Fatalf("the server wrote %s", line)
	}
	if answer.Error != nil {
		return fmt.Sprintf("%s %d", answer.ID, answer.Error.Code)
	}
	return string(answer.ID) + " ok"
}

func TestEveryLineGetsItsAnswerAndTheServerGoesOn(t *testing.T) {
	const unparsable, invalid = "null -32700", "null -32600"
	server := newServer(t)
	for name, tc := range map[string]struct {
		input string
		want  []string
	}{
		"words":                   {"hello", []string{unparsable}},
		"half a message":          {`{"jsonrpc":"2.0","id":1,`, []string{unparsable}},
		"a message on two lines":  {"{\"jsonrpc\":\"2.0\",\n\"id\":1}", []string{unparsable, unparsable}},
		"two values on a line":    {pingAs("1") + pingAs("2"), []string{unparsable}},
		"LSP's framing":           {"Content-Length: 40\r\n\r\n" + pingAs("1"), []string{"1 ok", unparsable}},
		"Latin-1":                 {pingAs("\"caf\xe9\""), []string{unparsable}},
		"UTF-16":                  {"\xff\xfe{\x00}\x00", []string{unparsable}},
		"endless nesting":         {strings.Repeat("[", 1<<20), []string{unparsable}},
		"blank lines":             {"\n\r\n \t\n" + pingAs("1"), []string{"1 ok"}},
		"CRLF and spaces":         {pingAs("1") + "\r\n " + pingAs("2") + " \r", []string{"1 ok", "2 ok"}},
		"a BOM":                   {"\ufeff" + pingAs("1"), []string{"1 ok"}},
		"values of other kinds":   {"1\nnull\n\"ping\"\n{}", []string{invalid, invalid, invalid, invalid}},
		"no version":              {`{"id":1,"method":"ping"}`, []string{"1 -32600"}},
		"another version":         {`{"jsonrpc":"1.0","id":"a","method":"ping"}`, []string{`"a" -32600`}},
		"a number for a version":  {`{"jsonrpc":2.0,"id":1,"method":"ping"}`, []string{"1 -32600"}},
		"names in another case":   {`{"jsonrpc":"2.0","id":1,"Method":"ping"}`, []string{"1 -32600"}},
		"a number for a method":   {`{"jsonrpc":"2.0","method":1,"params":"bar"}`, []string{invalid}},
		"null for a method":       {`{"jsonrpc":"2.0","id":1,"method":null}`, []string{"1 -32600"}},
		"a string for params":     {`{"jsonrpc":"2.0","id":1,"method":"ping","params":"x"}`, []string{"1 -32600"}},
		"null for params":         {`{"jsonrpc":"2.0","id":1,"method":"ping","params":null}`, []string{"1 ok"}},
		"an unknown method":       {initializeFor("2025-11-25") + "\n" + `{"jsonrpc":"2.0","id":1,"method":"x"}`, []string{"0 ok", "1 -32601"}},
		"ids of other kinds":      {pingAs("null") + "\n" + pingAs("true") + "\n" + pingAs("[1]") + "\n" + pingAs("{}"), []string{invalid, invalid, invalid, invalid}},
		"an id with a fraction":   {pingAs("1.5"), []string{"1.5 -32600"}},
		"the largest id":          {pingAs("9007199254740991"), []string{"9007199254740991 ok"}},
		"an id that would round":  {pingAs("9007199254740993"), []string{"9007199254740993 -32600"}},
		"an id out of all range":  {pingAs("1e999"), []string{invalid}},
		"an empty id":             {pingAs(`""`), []string{`"" ok`}},
		"a notification, null id": {`{"jsonrpc":"2.0","id":null,"method":"notifications/roots/list_changed"}`, nil},
		"a bad cancellation":      {`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":{}}}`, nil},
		"a response":              {`{"jsonrpc":"2.0","id":7,"result":{}}`, nil},
		"a refusal, sent back":    {`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"parse error"}}`, nil},
		"an empty batch":          {"[]", []string{invalid}},
		"a batch of no requests":  {"[1,null,[]]", []string{"[null -32600, null -32600, null -32600]"}},
		"a batch that is cut":     {"[" + pingAs("1") + ",", []string{unparsable}},
		"a mixed batch":           {"[" + pingAs("1") + "," + notification + ",{}," + pingAs("2") + "]", []string{"[1 ok, 2 ok, null -32600]"}},
		"notifications alone":     {"[" + notification + "," + notification + "]", nil},
		"one id twice":            {"[" + pingAs("1") + "," + pingAs("1") + "]", []string{"[1 ok, null -32600]"}},
		"too large a batch":       {"[" + strings.Repeat("1,", 1000) + "1]", []string{invalid}},
		"a batch in 2025-03-26":   {initializeFor("2025-03-26") + "\n[" + pingAs("1") + "]", []string{"0 ok", "[1 ok]"}},
		"a batch in 2025-06-18":   {initializeFor("2025-06-18") + "\n[" + pingAs("1") + "]", []string{"0 ok", invalid}},
	} {
		if got := converse(t, server, strings.NewReader(tc.input), len(tc.want)); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestALineThatIsTooLongIsRefusedAndNotHeld(t *testing.T) {
	const mebibytes = 512
	server, spaces := newServer(t), bytes.Repeat([]byte(" "), 1<<20)
	var line []io.Reader
	for range mebibytes {
		line = append(line, bytes.NewReader(spaces))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got := converse(t, server, io.MultiReader(append(line, strings.NewReader(pingAs("1")))...), 1)
	runtime.ReadMemStats(&after)
	if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; !slices.Equal(got, []string{"null -32600"}) || allocated > mebibytes/2 {
		t.Errorf("got %q, with %d MiB allocated", got, allocated)
	}
}

func TestAClientThatLeavesIsNoError(t *testing.T) {
	server := newServer(t)
	// Its input stays open, so the server can only learn of it by a write.
	for name, line := range map[string]string{"before an answer": pingAs("1"), "before a refusal": "hello"} {
		stillOpen, hangUp := io.Pipe()
		defer hangUp.Close()
		inProcess, inProcessOut := io.Pipe()
		ofTheSystem, ofTheSystemOut, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		inProcess.Close()
		ofTheSystem.Close()
		for _, stdout := range []io.WriteCloser{inProcessOut, ofTheSystemOut} {
			if err := server.ServeStdio(t.Context(), io.NopCloser(io.MultiReader(strings.NewReader(line+"\n"), stillOpen)), stdout); err != nil {
				t.Errorf("%s, on a %T: %v", name, stdout, err)
			}
		}
	}

	serveUntil := func(err error) error {
		_, stdout := io.Pipe()
		return server.ServeStdio(t.Context(), io.NopCloser(iotest.ErrReader(&os.PathError{Op: "read", Path: "stdin", Err: err})), stdout)
	}
	if err := serveUntil(syscall.ECONNRESET); err != nil {
		t.Errorf("with a socket that was reset: %v", err)
	}
	if err := serveUntil(syscall.EIO); !errors.Is(err, syscall.EIO) {
		t.Errorf("a real fault gave %v", err)
	}
}
