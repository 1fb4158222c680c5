package wire

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"
)

const (
	maxStreams = 128
	// streamBacklog is how many frames may wait for a slow service before the whole link waits.
	streamBacklog = 16
)

// A Handler serves a stream that the box opened to a service. The stream closes when it returns,
// and it must return once ctx is done.
type Handler func(ctx context.Context, service string, conn net.Conn)

// A Link is the host's end of a box's stream.
type Link struct {
	writing sync.Mutex
	out     io.Writer

	messages chan []byte
	ctx      context.Context // done, with the cause, when the link has ended
	cancel   context.CancelCauseFunc

	handler Handler
	slots   chan struct{} // one for each running handler
}

// New starts reading box. The link ends when reading fails, so close the box to end it.
func New(box io.ReadWriter, handler Handler) *Link {
	l := &Link{out: box, handler: handler, messages: make(chan []byte), slots: make(chan struct{}, maxStreams)}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	go func() { l.cancel(l.read(bufio.NewReader(box))) }()
	return l
}

// Send sends one message. It blocks while the box doesn't read.
func (l *Link) Send(message []byte) error {
	return l.write(frame{kind: kindMessage, payload: message})
}

// SetDeadline has the box end itself after d, whatever becomes of this process.
func (l *Link) SetDeadline(d time.Duration) error {
	return l.write(frame{kind: kindDeadline, payload: strconv.AppendInt(nil, d.Milliseconds(), 10)})
}

// Receive waits for the box's next message.
func (l *Link) Receive(ctx context.Context) ([]byte, error) {
	select {
	case message := <-l.messages:
		return message, nil
	case <-l.ctx.Done():
		return nil, l.Err()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Err says why the link ended, and is nil until it has.
func (l *Link) Err() error { return context.Cause(l.ctx) }

// Close tells the handlers to stop, and drops what the box sends from now on.
func (l *Link) Close() { l.cancel(net.ErrClosed) }

func (l *Link) write(f frame) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	_, err := l.out.Write(f.encode())
	return err
}

func (l *Link) read(in io.Reader) error {
	streams := map[uint32]chan []byte{}
	defer func() {
		for _, inbox := range streams {
			close(inbox)
		}
	}()
	for {
		f, err := readFrame(in)
		if err != nil {
			return err
		}
		inbox, open := streams[f.stream]
		switch {
		case f.kind == kindMessage:
			err = l.deliver(l.messages, f.payload)
		case f.kind == kindOpen && !open && len(streams) < maxStreams:
			inbox = make(chan []byte, streamBacklog)
			streams[f.stream] = inbox
			err = l.open(f.stream, string(f.payload), inbox)
		case f.kind == kindData && open:
			err = l.deliver(inbox, f.payload)
		case f.kind == kindClose && open:
			close(inbox)
			delete(streams, f.stream)
		default:
			err = fmt.Errorf("%w: a frame of kind %d for stream %d, with %d open", ErrProtocol, f.kind, f.stream, len(streams))
		}
		if err != nil {
			return err
		}
	}
}

func (l *Link) deliver(to chan<- []byte, payload []byte) error {
	select {
	case to <- payload:
		return nil
	case <-l.ctx.Done():
		return l.Err()
	}
}

// open joins a new stream to the handler, through a pipe so that the handler gets deadlines.
func (l *Link) open(stream uint32, service string, inbox <-chan []byte) error {
	select {
	case l.slots <- struct{}{}:
	case <-l.ctx.Done():
		return l.Err()
	}
	ours, theirs := net.Pipe()
	go func() {
		defer ours.Close()
		for payload := range inbox {
			_, _ = ours.Write(payload) // fails once the handler is done; the rest is dropped
		}
	}()
	go func() {
		defer ours.Close()
		_, _ = io.CopyBuffer(streamWriter{l, stream}, ours, make([]byte, maxData))
		_ = l.write(frame{kind: kindClose, stream: stream}) // a broken link shows in read
	}()
	go func() {
		defer func() { <-l.slots }()
		defer theirs.Close()
		l.handler(l.ctx, service, theirs)
	}()
	return nil
}

type streamWriter struct {
	link   *Link
	stream uint32
}

func (w streamWriter) Write(p []byte) (int, error) {
	if err := w.link.write(frame{kindData, w.stream, p}); err != nil {
		return 0, err
	}
	return len(p), nil
}
