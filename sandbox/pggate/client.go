package pggate

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/jackc/pgx/v5/pgproto3"
)

const bufferSize = 32 << 10

// A header starts each message after start-up: a type, then a length that counts itself.
// Messages are framed here, not by pgproto3, so that a body can be refused or streamed unread.
type header [5]byte

func (h header) kind() byte  { return h[0] }
func (h header) size() int64 { return int64(binary.BigEndian.Uint32(h[1:])) - 4 }

func readHeader(r *bufio.Reader) (h header, err error) {
	b, err := r.Peek(len(h))
	if err != nil {
		return h, err
	}
	if h = header(b); h.size() < 0 {
		return h, fmt.Errorf("protocol violation: a message of type %q is shorter than its header", h.kind())
	}
	_, err = r.Discard(len(h))
	return h, err
}

// relay streams one message. Only a failure to read is returned: a bufio.Writer
// keeps its own error, and reports it at the next Flush.
func relay(w *bufio.Writer, h header, r *bufio.Reader) error {
	_, _ = w.Write(h[:])
	for left := h.size(); left > 0; {
		chunk, err := r.Peek(int(min(left, int64(r.Size()))))
		if err != nil {
			return err
		}
		_, _ = w.Write(chunk)
		_, _ = r.Discard(len(chunk))
		left -= int64(len(chunk))
	}
	return nil
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// A client is the job's end of one connection.
type client struct {
	conn net.Conn
	in   *bufio.Reader
	out  *bufio.Writer
}

func newClient(conn net.Conn) *client {
	return &client{conn, bufio.NewReader(conn), bufio.NewWriterSize(conn, bufferSize)}
}

// Codes that open a start-up packet.
const (
	cancelRequest = 80877102
	sslRequest    = 80877103
	gssRequest    = 80877104

	maxStartupBytes = 10_000 // the server's own limit
)

// readStartup skips the start-up packet: the client has no say in the user, the database or any option.
func (c *client) readStartup() error {
	for {
		var head [8]byte
		if _, err := io.ReadFull(c.in, head[:]); err != nil {
			return err
		}
		size, code := int(binary.BigEndian.Uint32(head[:]))-len(head), binary.BigEndian.Uint32(head[4:])
		if size < 0 || size > maxStartupBytes {
			return errors.New("protocol violation: the start-up packet has an impossible length")
		}
		if _, err := c.in.Discard(size); err != nil {
			return err
		}
		switch code {
		case pgproto3.ProtocolVersion30:
			return nil
		case sslRequest, gssRequest:
			if _, err := c.conn.Write([]byte{'N'}); err != nil {
				return err
			}
		case cancelRequest:
			return io.EOF // clients hold no key; they cancel by hanging up
		default:
			return c.fatal(newProblem("0A000", "dbtbox speaks only version 3.0 of the Postgres protocol"))
		}
	}
}

// greet queues the end of start-up, telling the client what it needs to read the server's values.
func (c *client) greet(status func(name string) string, pid uint32) {
	c.send(&pgproto3.AuthenticationOk{})
	for _, name := range []string{
		"server_version", "server_encoding", "client_encoding", "standard_conforming_strings",
		"DateStyle", "IntervalStyle", "TimeZone", "integer_datetimes",
	} {
		c.send(&pgproto3.ParameterStatus{Name: name, Value: status(name)})
	}
	c.send(&pgproto3.BackendKeyData{ProcessID: pid, SecretKey: make([]byte, 4)})
	c.send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
}

// send queues a message. A failure to write shows at the next Flush.
func (c *client) send(m pgproto3.BackendMessage) {
	b, _ := m.Encode(c.out.AvailableBuffer()) // fails only past 1 GiB
	_, _ = c.out.Write(b)
}

// fatal returns err, and if that is a problem first sends it as the connection's last word.
func (c *client) fatal(err error) error {
	if p, ok := errors.AsType[*problem](err); ok {
		p.Severity, p.SeverityUnlocalized = "FATAL", "FATAL"
		c.send(&p.ErrorResponse)
		_ = c.out.Flush()
	}
	return err
}
