package sandboxtest

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"sync"

	"github.com/dbtbox/dbtbox/sandbox"
)

// The kinds of frame, written out again so that a change to package wire's is noticed.
const (
	kindMessage = 1
	kindOpen    = 3
	kindData    = 4
	kindClose   = 5
)

type header struct {
	Kind         byte
	Stream, Size uint32
}

// A Box implements sandbox.Box.
type Box struct {
	io.ReadWriter // the host's end
	// Spec is what the box was started with.
	Spec sandbox.Spec

	id    string
	inner net.Conn
	ended chan struct{}
	end   sync.Once
	code  int

	mu      sync.Mutex
	streams []*io.PipeWriter // by number
}

func newBox(engine *Engine, id string, spec sandbox.Spec) *Box {
	outer, inner := net.Pipe()
	b := &Box{ReadWriter: outer, Spec: spec, id: id, inner: inner, ended: make(chan struct{})}
	calls := make(chan *Call)
	go b.read(calls)
	go func() {
		b.Send(Reply{}) // ready
		for call := range calls {
			if message := engine.answer(call); message != nil {
				b.Send(message)
			}
		}
	}()
	return b
}

// ID implements sandbox.Box.
func (b *Box) ID() string { return b.id }

// Warnings implements sandbox.Box.
func (*Box) Warnings() []string { return nil }

// SetBackground implements sandbox.Box.
func (*Box) SetBackground(context.Context, bool) error { return nil }

// Close implements sandbox.Box.
func (b *Box) Close() sandbox.Exit {
	b.Exit(0)
	return sandbox.Exit{Code: b.code}
}

// Exit ends the box with a status, unless it has ended.
func (b *Box) Exit(code int) {
	b.end.Do(func() {
		b.code = code
		close(b.ended)
		b.inner.Close()
	})
}

// Ended is closed when the box has ended. A Handler that blocks must return then.
func (b *Box) Ended() <-chan struct{} { return b.ended }

// Send sends a message as JSON.
func (b *Box) Send(message any) {
	if reply, ok := message.(Reply); ok {
		message = struct {
			Type string `json:"type"`
			Reply
		}{"reply", reply}
	}
	data, err := json.Marshal(message)
	if err != nil {
		panic(err)
	}
	b.frame(kindMessage, 0, data)
}

// SendRaw sends bytes as they are. Like every send, it does nothing once the box has ended.
func (b *Box) SendRaw(data []byte) { _, _ = b.inner.Write(data) }

func (b *Box) frame(kind byte, stream uint32, payload []byte) {
	head, _ := binary.Append(nil, binary.BigEndian, header{kind, stream, uint32(len(payload))}) // its size is fixed
	b.SendRaw(append(head, payload...))
}

func (b *Box) read(calls chan<- *Call) {
	defer close(calls)
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, stream := range b.streams {
			stream.Close()
		}
	}()
	for {
		var h header
		if binary.Read(b.inner, binary.BigEndian, &h) != nil {
			return
		}
		payload := make([]byte, h.Size)
		if _, err := io.ReadFull(b.inner, payload); err != nil {
			return
		}
		switch h.Kind {
		case kindMessage:
			call := &Call{Box: b}
			if err := json.Unmarshal(payload, call); err != nil {
				panic(err)
			}
			calls <- call
		case kindData:
			_, _ = b.stream(h.Stream).Write(payload) // its reader takes everything
		case kindClose:
			b.stream(h.Stream).Close()
		}
	}
}

func (b *Box) stream(number uint32) *io.PipeWriter {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.streams[number]
}

// A Call is one request to a box.
type Call struct {
	Box  *Box           `json:"-"`
	Op   string         `json:"op"`
	Args map[string]any `json:"args"`
}

// Log sends a line of dbt's log.
func (c *Call) Log(line string) { c.Box.Send(map[string]string{"type": "log", "text": line}) }

// Exchange opens a stream to one of the host's services, sends up to 64 KiB, and returns all that
// the host wrote before it closed the stream.
func (c *Call) Exchange(service string, data []byte) []byte {
	b := c.Box
	from, to := io.Pipe()
	b.mu.Lock()
	number := uint32(len(b.streams))
	b.streams = append(b.streams, to)
	select {
	case <-b.ended:
		to.Close()
	default:
	}
	b.mu.Unlock()

	go func() {
		b.frame(kindOpen, number, []byte(service))
		if len(data) > 0 {
			b.frame(kindData, number, data)
		}
	}()
	answer, _ := io.ReadAll(from) // it ends only by being closed
	return answer
}

// Save offers the host's cache a manifest.
func (c *Call) Save(manifest []byte) {
	c.Exchange("cache", append(binary.BigEndian.AppendUint64(nil, uint64(len(manifest))), manifest...))
}
