package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"testing"
	"testing/iotest"
)

// claiming returns the header of a frame on stream 1.
func claiming(k kind, size uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte{byte(k), 0, 0, 0, 1}, size)
}

func TestAFrameIsLaidOutAsTheWorkerExpects(t *testing.T) {
	const want = "\x04\x00\x00\x01\x02\x00\x00\x00\x02hi" // as in the worker's test_frames.py
	if got := (frame{kindData, 258, []byte("hi")}).encode(); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestABadHeaderIsRefusedBeforeItsPayloadIsRead(t *testing.T) {
	for name, tc := range map[string]struct {
		header []byte
		want   error
	}{
		"no kind":               {claiming(0, 0), ErrProtocol},
		"a stray print":         {[]byte("Traceback"), ErrProtocol},
		"the host's own kind":   {claiming(kindDeadline, 1), ErrProtocol},
		"a long service name":   {claiming(kindOpen, maxService+1), ErrProtocol},
		"too much data":         {claiming(kindData, maxData+1), ErrProtocol},
		"a close with payload":  {claiming(kindClose, 1), ErrProtocol},
		"too large a message":   {claiming(kindMessage, MaxMessage+1), ErrTooLarge},
		"a message that is cut": {claiming(kindMessage, MaxMessage), io.EOF},
		"a header that is cut":  {claiming(kindMessage, 0)[:5], io.ErrUnexpectedEOF},
	} {
		if _, err := readFrame(bytes.NewReader(tc.header)); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}
}

func FuzzFramesAreExactlyTheBytesThatWereRead(f *testing.F) {
	f.Add(append(frame{kindOpen, 7, []byte("cache")}.encode(), frame{kindClose, 7, nil}.encode()...))
	f.Add(append(claiming(kindMessage, 2), "{}\x00"...))
	f.Add(claiming(kindMessage, 1<<32-1))
	f.Fuzz(func(t *testing.T, data []byte) {
		for in := iotest.OneByteReader(bytes.NewReader(data)); ; {
			got, err := readFrame(in)
			if err != nil {
				return
			}
			rest, ok := bytes.CutPrefix(data, got.encode())
			if limit, known := maxPayload[got.kind]; !ok || !known || int64(len(got.payload)) > limit {
				t.Fatalf("%q was read as %+v", data, got)
			}
			data = rest
		}
	})
}
