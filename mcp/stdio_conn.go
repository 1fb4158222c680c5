package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// batchesRemoved is the first version of MCP that has no batches.
const batchesRemoved = "2025-06-18"

// A stdioConn is MCP's stdio transport: one JSON-RPC message or batch to a line. The SDK's own ends
// the session at the first line that it can't take. This one answers such a line, and goes on.
type stdioConn struct {
	in  io.ReadCloser
	out io.WriteCloser

	messages chan jsonrpc.Message // closed once readErr is set
	readErr  error
	version  string // that of the client's first initialize; only the reading goroutine uses it

	mu      sync.Mutex // also keeps one line of output from another
	pending map[jsonrpc.ID]*reply

	closed    chan struct{}
	closeOnce sync.Once
}

// A reply collects the answers to one line.
type reply struct {
	batch   bool
	answers [][]byte
	waiting int
}

func newStdioConn(in io.ReadCloser, out io.WriteCloser) *stdioConn {
	return &stdioConn{
		in: in, out: out, messages: make(chan jsonrpc.Message), pending: map[jsonrpc.ID]*reply{}, closed: make(chan struct{}),
	}
}

// Connect implements sdk.Transport. It reads in a goroutine, since closing stdin doesn't end a read.
func (c *stdioConn) Connect(context.Context) (sdk.Connection, error) {
	go func() {
		c.readErr = hangUpAsEOF(c.readLines())
		close(c.messages)
	}()
	return c, nil
}

func (c *stdioConn) readLines() error {
	for in := bufio.NewReader(c.in); ; {
		line, readErr := readLine(in)
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return readErr
		}
		messages, err := c.accept(line)
		if err != nil {
			return err
		}
		for _, message := range messages {
			select {
			case c.messages <- message:
			case <-c.closed:
				return io.EOF
			}
		}
		if readErr != nil {
			return readErr
		}
	}
}

// readLine reads a whole line, but stops keeping it once it is longer than maxLine.
func readLine(in *bufio.Reader) (line []byte, err error) {
	for {
		part, err := in.ReadSlice('\n')
		if len(line) <= maxLine {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// accept returns a line's messages for the session, and answers whatever else is in it.
func (c *stdioConn) accept(line []byte) (messages []jsonrpc.Message, err error) {
	values, batch, refused := splitLine(line)
	if batch && c.version >= batchesRemoved {
		refused = invalid(nil, "MCP has had no batches since "+batchesRemoved+": send one message to a line")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if refused != nil {
		return nil, c.send(&reply{answers: [][]byte{refused.encode()}})
	}
	r := &reply{batch: batch}
	for _, value := range values {
		message, refused := decodeMessage(value)
		if call, ok := message.(*jsonrpc.Request); ok && call.IsCall() {
			refused = c.expect(call, r)
		}
		if refused != nil {
			r.answers = append(r.answers, refused.encode())
		} else if message != nil {
			messages = append(messages, message)
		}
	}
	return messages, c.send(r)
}

// expect makes r wait for the answer to a call.
func (c *stdioConn) expect(call *jsonrpc.Request, r *reply) *refusal {
	if c.pending[call.ID] != nil {
		// With the id, this would pass for the answer to the first request.
		return invalid(nil, "the id is that of a request that has no answer yet")
	}
	c.pending[call.ID] = r
	r.waiting++
	if call.Method == "initialize" && c.version == "" {
		var params struct{ ProtocolVersion string }
		_ = json.Unmarshal(call.Params, &params) // the session refuses bad ones
		c.version = params.ProtocolVersion
	}
	return nil
}

// Read implements sdk.Connection.
func (c *stdioConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message, ok := <-c.messages:
		if !ok {
			return nil, c.readErr
		}
		return message, nil
	case <-c.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Write implements sdk.Connection.
func (c *stdioConn) Write(ctx context.Context, message jsonrpc.Message) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return fmt.Errorf("encode a message: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r := &reply{}
	if answer, ok := message.(*jsonrpc.Response); ok && c.pending[answer.ID] != nil {
		r = c.pending[answer.ID]
		r.waiting--
		delete(c.pending, answer.ID)
	}
	r.answers = append(r.answers, data)
	return hangUpAsEOF(c.send(r))
}

// send writes r, unless it is still waiting or has nothing to say. The caller holds mu.
func (c *stdioConn) send(r *reply) error {
	if r.waiting > 0 || len(r.answers) == 0 {
		return nil
	}
	line := bytes.Join(r.answers, []byte(","))
	if r.batch {
		line = slices.Concat([]byte("["), line, []byte("]"))
	}
	_, err := c.out.Write(append(line, '\n'))
	return err
}

// Close implements sdk.Connection.
func (c *stdioConn) Close() (err error) {
	c.closeOnce.Do(func() {
		close(c.closed)
		err = errors.Join(c.in.Close(), c.out.Close())
	})
	return err
}

// SessionID implements sdk.Connection.
func (*stdioConn) SessionID() string { return "" }

// hangUpAsEOF turns every sign that the client has left into io.EOF, which is a session's clean end.
// Which sign comes first is chance: a write may find the pipe closed before a read finds its end,
// and a socket, which is what Node gives a child, is reset if it is closed with an answer unread.
func hangUpAsEOF(err error) error {
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.ErrClosedPipe) {
		return io.EOF
	}
	return err
}
