package parsecache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"github.com/dbtbox/dbtbox/internal/jobimage"
	"github.com/dbtbox/dbtbox/runner/cache"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/snapshot"
)

// An Input is all that a parse depends on.
type Input struct {
	Snapshot *snapshot.Snapshot
	Setup    protocol.Setup

	family string // the same for every snapshot of one project with one Setup and image
}

// NewInput returns the input of a parse, on an image, of the project in a host folder.
func NewInput(image, projectDir string, snap *snapshot.Snapshot, setup protocol.Setup) (Input, error) {
	// A ready-made image's name may stay the same from one release of dbtbox to the next.
	data, err := json.Marshal([]any{image, jobimage.Stamp(), projectDir, setup})
	sum := sha256.Sum256(data)
	return Input{Snapshot: snap, Setup: setup, family: hex.EncodeToString(sum[:])}, err
}

// Key is the same only for inputs that parse alike. The zero Input's is empty.
func (in Input) Key() string {
	if in.Snapshot == nil {
		return ""
	}
	return in.family + "/" + in.Snapshot.Hash
}

// A Parse describes a manifest.
type Parse struct {
	Provenance
	Warnings   untrusted.Stored `json:"warnings"`
	MissingEnv []string         `json:"missing_env"`
}

// A Cache is safe for concurrent use. What it can't write costs only speed.
type Cache struct {
	disk *cache.Cache
	log  *slog.Logger

	parsing sync.Map // key → lead
	saving  sync.Map // the keys that a container is saving
	cleaned sync.Map // family → time.Time

	mu      sync.Mutex
	answers map[string]Answer
	size    int // of the answers' JSON
}

// New returns a Cache that keeps on disk what other processes may use.
func New(disk *cache.Cache, log *slog.Logger) *Cache { return &Cache{disk: disk, log: log} }

// Usable reports whether a manifest of in's project and setup may still serve.
func (c *Cache) Usable(in Input, p Provenance) bool {
	stored, _ := c.cleaned.Load(in.family)
	cleanedAt, _ := stored.(time.Time)
	return p.usable(time.Now(), cleanedAt)
}

// Cleaned ends the derived parses of in's project and setup, now that a clean one has been saved.
func (c *Cache) Cleaned(in Input) { c.cleaned.Store(in.family, time.Now()) }

func (c *Cache) get(key string, into any) bool {
	data, ok := c.disk.Get(key)
	return ok && json.Unmarshal(data, into) == nil
}

func (c *Cache) put(key string, value any) {
	data, err := json.Marshal(value)
	if err == nil {
		err = c.disk.Put(key, bytes.NewReader(data))
	}
	c.warn(err)
}

func (c *Cache) warn(err error) {
	if err != nil {
		c.log.Warn("a job's work was not cached", "cause", err)
	}
}
