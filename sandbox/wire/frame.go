// Package wire divides a box's one stream into messages and tunnelled connections. It trusts
// nothing that it reads, and does not know what the messages or the connections mean.
//
// A frame is a kind (one byte), a stream number and a payload length (four bytes each, big-endian),
// then the payload. Only the box opens streams. Its twin is the worker's frames.py.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

type kind byte

const (
	kindMessage  kind = 1 + iota // one whole message
	kindDeadline                 // to PID 1: milliseconds to live, in decimal
	kindOpen                     // from the box: a new stream, to the service that the payload names
	kindData
	kindClose
)

const (
	headerSize = 9
	maxData    = 64 << 10
	// maxService has room for a prefix, a DNS name of 253 characters with its final dot, and a port.
	maxService = 512

	// MaxMessage is the size of the largest message that a box may send.
	MaxMessage = 48 << 20
)

var (
	// ErrProtocol means that the box sent something that is not a valid frame.
	ErrProtocol = errors.New("the container broke the stream's protocol")
	// ErrTooLarge means that the box sent a message of more than MaxMessage bytes.
	ErrTooLarge = errors.New("the container sent too large a message")
)

type frame struct {
	kind    kind
	stream  uint32
	payload []byte
}

func (f frame) encode() []byte {
	b := make([]byte, headerSize, headerSize+len(f.payload))
	b[0] = byte(f.kind)
	binary.BigEndian.PutUint32(b[1:], f.stream)
	binary.BigEndian.PutUint32(b[5:], uint32(len(f.payload)))
	return append(b, f.payload...)
}

// maxPayload has the kinds that a box may send.
var maxPayload = map[kind]int64{kindMessage: MaxMessage, kindOpen: maxService, kindData: maxData, kindClose: 0}

func readFrame(r io.Reader) (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	f := frame{kind: kind(header[0]), stream: binary.BigEndian.Uint32(header[1:])}
	size := int64(binary.BigEndian.Uint32(header[5:]))
	switch limit, ok := maxPayload[f.kind]; {
	case f.kind == kindMessage && size > limit:
		return frame{}, ErrTooLarge
	case !ok || size > limit:
		return frame{}, fmt.Errorf("%w: a frame of kind %d and %d bytes", ErrProtocol, f.kind, size)
	}
	// Memory follows the bytes that arrive, not the length that was claimed.
	payload := bytes.NewBuffer(make([]byte, 0, min(size, maxData)+bytes.MinRead))
	if _, err := io.CopyN(payload, r, size); err != nil {
		return frame{}, err
	}
	f.payload = payload.Bytes()
	return f, nil
}
