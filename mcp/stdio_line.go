package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// maxLine is the most bytes in a line, its ending included.
	maxLine = sdk.DefaultMaxLineLength
	// maxBatch is the most values in a batch, whose answers are all held until the last.
	maxBatch = 1000
	// maxID is the largest id that is answered unchanged, since the SDK takes an id as a float64.
	maxID = 1<<53 - 1
)

// A refusal is the answer to what is not a request. The SDK's response can't have the null id that
// JSON-RPC asks for when there is none to repeat.
type refusal struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Error   jsonrpc.Error   `json:"error"`
}

func unparsable(why string) *refusal {
	return &refusal{"2.0", nil, jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "parse error: " + why}}
}

func invalid(id json.RawMessage, why string) *refusal {
	return &refusal{"2.0", id, jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "invalid request: " + why}}
}

func (r *refusal) encode() []byte {
	data, _ := json.Marshal(r) // its id came from valid JSON
	return data
}

// splitLine returns the JSON values of a line: none if it is blank, one, or those of a batch.
func splitLine(line []byte) (values []json.RawMessage, batch bool, _ *refusal) {
	if len(line) > maxLine {
		return nil, false, invalid(nil, fmt.Sprintf("the line is longer than %d MiB", maxLine>>20))
	}
	line = bytes.Trim(bytes.TrimPrefix(line, []byte("\ufeff")), " \t\r\n")
	if len(line) == 0 {
		return nil, false, nil
	}
	if !utf8.Valid(line) { // a JSON decoder would silently change the text
		return nil, false, unparsable("the line is not UTF-8")
	}
	if err := json.Unmarshal(line, new(json.RawMessage)); err != nil {
		return nil, false, unparsable("a line must be one JSON value: " + err.Error())
	}
	if line[0] != '[' {
		return []json.RawMessage{line}, false, nil
	}
	var first [maxBatch + 1]json.RawMessage
	_ = json.Unmarshal(line, &first) // it is an array, and what doesn't fit is skipped
	n := slices.IndexFunc(first[:], func(value json.RawMessage) bool { return value == nil })
	if n < 1 {
		return nil, false, invalid(nil, fmt.Sprintf("a batch must have from 1 to %d messages", maxBatch))
	}
	return first[:n], true, nil
}

// decodeMessage returns a JSON value as a message, or the answer to it. A broken response gets
// neither, since two peers that answered those would never stop.
func decodeMessage(value json.RawMessage) (jsonrpc.Message, *refusal) {
	var members map[string]json.RawMessage // a struct would take the names in any case
	if json.Unmarshal(value, &members) != nil || members == nil {
		return nil, invalid(nil, "a message must be a JSON object")
	}
	if members["method"] == nil && (members["result"] != nil || members["error"] != nil) {
		response, _ := jsonrpc.DecodeMessage(value)
		return response, nil
	}
	scalar := func(name string) (v any) {
		if raw := members[name]; raw != nil && !isStructured(raw) {
			_ = json.Unmarshal(raw, &v) // a number that is out of range stays nil
		}
		return v
	}
	id, params := scalar("id"), members["params"]
	method, hasMethod := scalar("method").(string)
	number, isNumber := id.(float64)
	var echo json.RawMessage
	if _, isString := id.(string); isString || isNumber {
		echo = members["id"]
	}
	// Some clients write every member of a notification, with null for those that it lacks.
	hasID := members["id"] != nil && (!isNull(members["id"]) || !strings.HasPrefix(method, "notifications/"))
	switch {
	case scalar("jsonrpc") != "2.0":
		return nil, invalid(echo, `jsonrpc must be "2.0"`)
	case !hasMethod:
		return nil, invalid(echo, "method must be a string")
	case hasID && echo == nil, number != math.Trunc(number), math.Abs(number) > maxID:
		return nil, invalid(echo, "id must be a string, or an integer of at most 53 bits")
	case params != nil && !isStructured(params) && !isNull(params):
		return nil, invalid(echo, "params must be an object or an array")
	}
	request := &jsonrpc.Request{Method: method, Params: params}
	request.ID, _ = jsonrpc.MakeID(id) // it is nil, a string or a number
	return request, nil
}

func isStructured(value json.RawMessage) bool { return value[0] == '{' || value[0] == '[' }
func isNull(value json.RawMessage) bool       { return string(value) == "null" }
