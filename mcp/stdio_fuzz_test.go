package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"testing"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

type closingBuffer struct{ bytes.Buffer }

func (*closingBuffer) Close() error { return nil }

func FuzzStdioAnswersEachCallOnceAndReadsToTheEnd(f *testing.F) {
	f.Add([]byte("\ufeff{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\",\"params\":{}}\r\n\nhello\xff\n{}{}"))
	f.Add([]byte(`[{"jsonrpc":"2.0","id":"a","method":"x"},{"jsonrpc":"2.0","id":"a","method":"x"},{"jsonrpc":"2.0","method":"y"},1]`))
	f.Add([]byte(`{"jsonrpc":"2.0","id":1.5,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}` + "\n[]\n" + `{"jsonrpc":"2.0","id":1,"result":1}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		var out closingBuffer
		in := bytes.NewReader(append(input[:len(input):len(input)], "\n"+`{"jsonrpc":"2.0","method":"the end"}`...))
		conn, _ := newStdioConn(io.NopCloser(in), &out).Connect(t.Context())
		calls, last := 0, ""
		for {
			message, err := conn.Read(t.Context())
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatal(err)
			}
			if request, ok := message.(*jsonrpc.Request); ok {
				if last = request.Method; request.IsCall() {
					calls++
					if err := conn.Write(t.Context(), &jsonrpc.Response{ID: request.ID, Result: []byte("{}")}); err != nil {
						t.Fatal(err)
					}
				}
			}
		}
		for line := range bytes.Lines(out.Bytes()) {
			if line[0] != '[' {
				line = []byte("[" + string(line) + "]")
			}
			var answers []struct {
				ID, Result json.RawMessage
				Error      jsonrpc.Error
			}
			if err := json.Unmarshal(line, &answers); err != nil || len(answers) == 0 || !utf8.Valid(line) {
				t.Fatalf("it wrote %s", line)
			}
			for _, answer := range answers {
				if answer.Result != nil {
					calls--
				} else if code := answer.Error.Code; answer.ID == nil || code != jsonrpc.CodeParseError && code != jsonrpc.CodeInvalidRequest {
					t.Fatalf("it wrote %s", line)
				}
			}
		}
		if calls != 0 || last != "the end" {
			t.Errorf("%d calls have no answer, and the last method was %q", calls, last)
		}
	})
}
