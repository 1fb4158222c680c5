package worker

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"path"
	"sync/atomic"

	"github.com/dbtbox/dbtbox/runner/snapshot"
	"github.com/dbtbox/dbtbox/runner/warehouse"
)

// A saved describes a manifest in the cache. The host writes it; the manifest itself is a
// container's bytes, which the host never decodes. It is stored under the input's key, and under
// its family's as the latest.
type saved struct {
	Parse
	Manifest string         `json:"manifest"` // its key in the cache
	Files    snapshot.Index `json:"files"`
}

const savedPrefix = "parse/v1/"

func (l *Launcher) find(key string) (saved, bool) {
	var s saved
	data, ok := l.Cache.Get(savedPrefix + key)
	return s, ok && json.Unmarshal(data, &s) == nil && !s.Expired()
}

// linkSaved places the best saved manifest for in where the container can read it.
func (w *Worker) linkSaved(in Input) (origin, bool) {
	for _, key := range []string{in.Key(), in.family} {
		s, ok := w.launcher.find(key)
		if !ok {
			continue
		}
		changes := snapshot.Diff(s.Files, in.Snapshot.Files)
		if !CanParsePartly(in.Snapshot.Project, changes) {
			continue
		}
		if w.launcher.Cache.Link(s.Manifest, path.Join(w.folders.ReadOnly, manifestPlace)) {
			return origin{path.Join(warehouse.ReadOnlyDir, manifestPlace), s.Parse, changes}, true
		}
		w.launcher.Cache.Delete(savedPrefix + key)
	}
	return origin{}, false
}

// Save puts the worker's manifest in the cache, unless one for its input is there or on its way.
// Its last load succeeded.
func (w *Worker) Save(ctx context.Context) error {
	key := w.state.input.Key()
	if _, taken := w.launcher.saving.LoadOrStore(key, nil); taken {
		return nil
	}
	defer w.launcher.saving.Delete(key)
	if _, ok := w.launcher.find(key); ok {
		return nil
	}
	return w.save(ctx)
}

// save fails only if the container does. A cache that can't be written costs only speed.
func (w *Worker) save(ctx context.Context) error {
	if w.asked {
		return errAsked
	}
	store, in := w.launcher.Cache, w.state.input
	s := saved{Parse: w.state.Parse, Manifest: "manifest/" + rand.Text(), Files: in.Snapshot.Files}

	var opened, stored atomic.Bool
	_, err := w.request(ctx, "save", nil, Hooks{Serve: func(_ context.Context, service string, conn net.Conn) {
		if service == "cache" && !opened.Swap(true) {
			stored.Store(w.receive(s.Manifest, conn))
		}
	}})
	if err != nil || !stored.Load() {
		return err
	}
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	for _, key := range []string{in.Key(), in.family} {
		if err := store.Put(savedPrefix+key, bytes.NewReader(data)); err != nil {
			w.launcher.Log.Warn("a parse was not cached", "cause", err)
		}
	}
	return nil
}

// receive stores a length-prefixed manifest, and reports whether it did.
func (w *Worker) receive(key string, from io.Reader) bool {
	err := func() error {
		var size int64
		if err := binary.Read(from, binary.BigEndian, &size); err != nil {
			return err
		}
		to, err := w.launcher.Cache.Create(key)
		if err != nil {
			return err
		}
		defer to.Close()
		if _, err := io.CopyN(to, from, size); err != nil {
			return err
		}
		return to.Commit()
	}()
	if err != nil {
		w.launcher.Log.Warn("a parse was not cached", "cause", err)
	}
	return err == nil
}
