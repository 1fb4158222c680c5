package remote

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"slices"
	"time"
)

// A record is a kind (one byte), a payload's length (four bytes, big-endian), then the payload.
// The keeper answers only questions, so a whole project takes one round trip. Its twin is the
// worker's pod/files.py.
type kind byte

const (
	kindCreate kind = 1 + iota // a file's path; its data and its finish follow
	kindData
	kindFinish // the file's time of modification, in nanoseconds
	kindRemove
	kindFolder
	// The questions.
	kindSync
	kindCollect // answered with files, by relative path
	kindListen
	kindDial
	// kindDone ends an answer.
	kindDone
)

const maxPayload = 64 << 10

var (
	// ErrLost means that the keeper's stream has failed.
	ErrLost = errors.New("the stream of the container's files has ended")
	// ErrTooMuch means that a folder was past the bounds of its collection.
	ErrTooMuch = errors.New("the job wrote more than can be collected")
)

type header struct {
	Kind kind
	Size uint32
}

// A Keeper is the host's end of a keeper's stream. It is not safe for concurrent use. Changes take
// effect by the next Sync, which also reports a failure to send them.
type Keeper struct {
	in  *bufio.Reader
	out *bufio.Writer // keeps its first error
}

// NewKeeper returns the Keeper at the other end of a stream.
func NewKeeper(stream io.ReadWriter) *Keeper {
	return &Keeper{bufio.NewReader(stream), bufio.NewWriterSize(stream, maxPayload)}
}

// Create makes a new read-only file, and its folders. It fails only if content does, and the
// file is then incomplete.
func (k *Keeper) Create(file string, modified time.Time, content io.Reader) error {
	k.send(kindCreate, []byte(file))
	_, err := io.Copy(dataWriter{k}, content)
	k.send(kindFinish, binary.BigEndian.AppendUint64(nil, uint64(modified.UnixNano())))
	return err
}

// Remove removes a file, and the folders that this leaves empty.
func (k *Keeper) Remove(file string) { k.send(kindRemove, []byte(file)) }

// MakeWritable makes a folder that any user may write.
func (k *Keeper) MakeWritable(folder string) { k.send(kindFolder, []byte(folder)) }

// Sync returns when every change has been made.
func (k *Keeper) Sync() error {
	_, err := k.ask(kindSync, "")
	return err
}

// Listen opens a port at one of the box's own addresses, and returns both.
func (k *Keeper) Listen(ip string) (address string, err error) {
	port, err := k.ask(kindListen, ip)
	return net.JoinHostPort(ip, string(port)), err
}

// Reaches reports whether the keeper, which only the engine's network confines, can connect to an address.
func (k *Keeper) Reaches(address string) (bool, error) {
	answer, err := k.ask(kindDial, address)
	return len(answer) > 0, err
}

// Bounds limit what is collected.
type Bounds struct{ Files, Bytes int64 }

// Collect copies the regular files below one of the box's folders. It trusts nothing that it reads.
// After an error, the Keeper can't be used again.
func (k *Keeper) Collect(folder string, into *os.Root, left Bounds) error {
	k.send(kindCollect, []byte(folder))
	for {
		kind, name, err := k.receive()
		switch left.Files--; {
		case err != nil || kind == kindDone:
			return err
		case kind != kindCreate:
			return unexpected(kind)
		case left.Files < 0:
			return ErrTooMuch
		}
		if err := k.receiveFile(into, string(name), &left); err != nil {
			return err
		}
	}
}

func (k *Keeper) receiveFile(into *os.Root, name string, left *Bounds) (err error) {
	if err := into.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := into.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	for {
		kind, data, err := k.receive()
		switch left.Bytes -= int64(len(data)); {
		case err != nil || kind == kindFinish:
			return err
		case kind != kindData:
			return unexpected(kind)
		case left.Bytes < 0:
			return ErrTooMuch
		}
		if _, err := file.Write(data); err != nil {
			return err
		}
	}
}

func (k *Keeper) ask(question kind, payload string) ([]byte, error) {
	k.send(question, []byte(payload))
	kind, answer, err := k.receive()
	if err == nil && kind != kindDone {
		return nil, unexpected(kind)
	}
	return answer, err
}

func (k *Keeper) send(kind kind, payload []byte) {
	_ = binary.Write(k.out, binary.BigEndian, header{kind, uint32(len(payload))})
	_, _ = k.out.Write(payload)
}

// receive first sends what waits.
func (k *Keeper) receive() (kind, []byte, error) {
	var h header
	err := k.out.Flush()
	if err == nil {
		err = binary.Read(k.in, binary.BigEndian, &h)
	}
	if err == nil && h.Size > maxPayload {
		err = fmt.Errorf("a record has %d bytes", h.Size)
	}
	if err != nil {
		return 0, nil, fmt.Errorf("%w: %w", ErrLost, err)
	}
	payload := make([]byte, h.Size)
	if _, err := io.ReadFull(k.in, payload); err != nil {
		return 0, nil, fmt.Errorf("%w: %w", ErrLost, err)
	}
	return h.Kind, payload, nil
}

func unexpected(kind kind) error {
	return fmt.Errorf("%w: a record of kind %d is out of place", ErrLost, kind)
}

type dataWriter struct{ keeper *Keeper }

func (w dataWriter) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, maxPayload) {
		w.keeper.send(kindData, chunk)
	}
	return len(p), nil
}
