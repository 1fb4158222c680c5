package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run in bubbles, which fail if the link leaves a goroutine behind.

// linked returns a link, and the box's end of it.
func linked(t *testing.T, handler Handler) (*Link, net.Conn) {
	host, box := net.Pipe()
	l := New(host, handler)
	t.Cleanup(func() {
		l.Close()
		box.Close()
	})
	return l, box
}

func send(box io.Writer, frames ...frame) {
	for _, f := range frames {
		_, _ = box.Write(f.encode()) // a link that has ended reads no more
	}
}

func idle(ctx context.Context, _ string, _ net.Conn) { <-ctx.Done() }

func TestMessagesAndDeadlinesCrossTheLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, box := linked(t, idle)
		go func() { _, _ = l.SetDeadline(90*time.Second), l.Send([]byte("ask")) }()
		want := slices.Concat(frame{kindDeadline, 0, []byte("90000")}.encode(), frame{kindMessage, 0, []byte("ask")}.encode())
		got := make([]byte, len(want))
		if _, err := io.ReadFull(box, got); !bytes.Equal(got, want) {
			t.Errorf("the box got %q, %v", got, err)
		}

		go func() {
			send(box, frame{kindMessage, 0, []byte("last words")})
			box.Close()
		}()
		synctest.Wait()
		if message, err := l.Receive(t.Context()); string(message) != "last words" {
			t.Errorf("got %q, %v", message, err)
		}
		if _, err := l.Receive(t.Context()); !errors.Is(err, io.EOF) {
			t.Errorf("after the end: %v", err)
		}
	})
}

func TestAStreamCanNameAnyHost(t *testing.T) {
	longest := strings.Repeat(strings.Repeat("a", 63)+".", 4)[:253]
	for _, want := range []string{
		"tcp:analytics-cluster.c0ffee123456.eu-central-1.redshift.amazonaws.com:5439",
		"tcp:" + longest + ".:65535",
		"tcp:[2001:0db8:0000:0000:0000:ffff:192.168.100.200]:65535",
	} {
		synctest.Test(t, func(t *testing.T) {
			var got string
			l, box := linked(t, func(_ context.Context, service string, _ net.Conn) { got = service })
			go send(box, frame{kindOpen, 1, []byte(want)})
			synctest.Wait()
			if got != want {
				t.Errorf("%s: the handler got %q; the link: %v", want, got, l.Err())
			}
		})
	}
}

func TestStreamsAreKeptApartAndWrittenInBoundedFrames(t *testing.T) {
	const times = maxData // so that an answer takes several frames
	synctest.Test(t, func(t *testing.T) {
		_, box := linked(t, func(_ context.Context, service string, conn net.Conn) {
			asked := make([]byte, 2)
			_, _ = io.ReadFull(conn, asked)
			_, _ = conn.Write(bytes.Repeat(append([]byte(service), asked...), times))
		})
		go send(box, frame{kindOpen, 1, []byte("a")}, frame{kindOpen, 2, []byte("b")},
			frame{kindData, 1, []byte("1")}, frame{kindData, 2, []byte("34")}, frame{kindData, 1, []byte("2")})

		got := map[uint32][]byte{}
		for closed := 0; closed < 2; {
			f, err := readFrame(box)
			if err != nil {
				t.Fatal(err)
			}
			if got[f.stream] = append(got[f.stream], f.payload...); f.kind == kindClose {
				closed++
			}
		}
		for stream, want := range map[uint32]string{1: "a12", 2: "b34"} {
			if !bytes.Equal(got[stream], bytes.Repeat([]byte(want), times)) {
				t.Errorf("stream %d got %d bytes that begin %.9q", stream, len(got[stream]), got[stream])
			}
		}
	})
}

func TestAMisusedStreamEndsTheLink(t *testing.T) {
	var tooMany []frame
	for stream := range uint32(maxStreams + 1) {
		tooMany = append(tooMany, frame{kind: kindOpen, stream: stream})
	}
	for name, frames := range map[string][]frame{
		"data before open": {{kind: kindData}},
		"data after close": {{kind: kindOpen}, {kind: kindClose}, {kind: kindData}},
		"opened twice":     {{kind: kindOpen}, {kind: kindOpen}},
		"closed twice":     {{kind: kindOpen}, {kind: kindClose}, {kind: kindClose}},
		"too many":         tooMany,
	} {
		synctest.Test(t, func(t *testing.T) {
			l, box := linked(t, idle)
			go send(box, frames...)
			go func() { _, _ = io.Copy(io.Discard, box) }()
			synctest.Wait()
			if !errors.Is(l.Err(), ErrProtocol) {
				t.Errorf("%s: got %v", name, l.Err())
			}
		})
	}
}

func TestASlowServiceHoldsTheBoxBackInsteadOfFillingMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, box := linked(t, idle)
		send(box, frame{kind: kindOpen})
		_ = box.SetWriteDeadline(time.Now().Add(time.Hour))
		for sent := 0; ; sent++ {
			if _, err := box.Write(frame{kindData, 0, make([]byte, maxData)}.encode()); err != nil {
				return
			}
			if sent > 2*streamBacklog {
				t.Fatalf("%d frames were taken, and none read", sent)
			}
		}
	})
}

func FuzzALinkEndsWhateverTheBoxSends(f *testing.F) {
	f.Add(slices.Concat(frame{kindOpen, 1, []byte("a")}.encode(), frame{kindData, 1, []byte("b")}.encode(),
		frame{kindMessage, 0, []byte("c")}.encode(), frame{kindClose, 1, nil}.encode(), frame{kindOpen, 1, nil}.encode()))
	f.Fuzz(func(t *testing.T, data []byte) {
		synctest.Test(t, func(t *testing.T) {
			l := New(struct {
				io.Reader
				io.Writer
			}{bytes.NewReader(data), io.Discard}, func(_ context.Context, _ string, conn net.Conn) { _, _ = io.Copy(conn, conn) })
			var err error
			for err == nil {
				_, err = l.Receive(t.Context())
			}
			if !slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, ErrProtocol, ErrTooLarge}, func(known error) bool { return errors.Is(err, known) }) {
				t.Errorf("it ended with %v", err)
			}
		})
	})
}
