package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/dbtbox/dbtbox/runner/internal/sensitive"
)

// headSize is how much of a file is held in memory. A file that fits is
// written only if its content is new.
const headSize = sensitive.HeadSize

var heads = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// A Store keeps one read-only copy of each content that a live snapshot holds.
type Store struct {
	dir string

	mu    sync.Mutex
	blobs map[string]*blob
}

type blob struct {
	hash, path string
	size       int64
	traits     traits
	// yaml parses on first use, so an unchanged project file is parsed once.
	yaml func() (*yaml.Node, error)

	refs int // guarded by Store.mu; a blob that reaches 0 is gone for good
}

// NewStore keeps content in dir, which no other Store may use. It must be on the
// file system of the folders that Sync fills, or Sync has to copy.
func NewStore(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = os.Chmod(dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("create the snapshot store: %w", err)
	}
	return &Store{dir: dir, blobs: map[string]*blob{}}, nil
}

// put stores r's content and returns a reference to it.
func (s *Store) put(r io.Reader) (*blob, error) {
	head := heads.Get().(*bytes.Buffer)
	defer heads.Put(head)
	head.Reset()
	if _, err := head.ReadFrom(io.LimitReader(r, headSize)); err != nil {
		return nil, err
	}
	if head.Len() < headSize {
		sum := sha256.Sum256(head.Bytes())
		s.mu.Lock()
		b := s.share(hex.EncodeToString(sum[:]))
		s.mu.Unlock()
		if b != nil {
			return b, nil
		}
	}

	b := &blob{traits: traitsOf(head.Bytes()), refs: 1}
	b.yaml = sync.OnceValues(func() (*yaml.Node, error) { return parseYAML(b) })
	tmp, err := os.CreateTemp(s.dir, "new-")
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	b.size, err = io.Copy(io.MultiWriter(tmp, hash), io.MultiReader(head, r))
	b.hash = hex.EncodeToString(hash.Sum(nil))
	b.path = filepath.Join(s.dir, b.hash)
	if err := errors.Join(err, seal(tmp, b.hash)); err != nil {
		return nil, errors.Join(err, os.Remove(tmp.Name()))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.share(b.hash); known != nil {
		_ = os.Remove(tmp.Name()) // a leftover goes with the store's folder
		return known, nil
	}
	if err := os.Rename(tmp.Name(), b.path); err != nil {
		return nil, errors.Join(err, os.Remove(tmp.Name()))
	}
	s.blobs[b.hash] = b
	return b, nil
}

// seal closes f, makes it read-only and dates it by its content. dbt's partial
// parser skips a YAML file whose mtime it has seen before, so two contents must
// not share one, however close together they were saved.
func seal(f *os.File, hash string) error {
	if err := errors.Join(f.Chmod(0o444), f.Close()); err != nil {
		return err
	}
	sum := sha256.Sum256([]byte(hash))
	const start, span = 400_000_000e6, 1_000_000_000e6 // microseconds: 1982 to 2014
	mtime := time.UnixMicro(start + int64(binary.BigEndian.Uint64(sum[:])%span))
	return os.Chtimes(f.Name(), time.Time{}, mtime)
}

// share returns a new reference to known content, or nil. The caller holds mu.
func (s *Store) share(hash string) *blob {
	b := s.blobs[hash]
	if b != nil {
		b.refs++
	}
	return b
}

// retain adds a reference, unless b is already gone.
func (s *Store) retain(b *blob) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.refs == 0 {
		return false
	}
	b.refs++
	return true
}

func (s *Store) release(b *blob) {
	if b == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.refs--; b.refs == 0 {
		delete(s.blobs, b.hash)
		_ = os.Remove(b.path) // a leftover goes with the store's folder
	}
}

func (s *Store) releaseAll(files map[string]file) {
	for _, f := range files {
		s.release(f.blob)
	}
}
