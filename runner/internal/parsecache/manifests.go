package parsecache

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"io"

	"github.com/dbtbox/dbtbox/runner/snapshot"
)

const savedPrefix = "parse/v2/"

// A saved describes a manifest in the cache. The host writes it, under the input's key and, as the
// latest, under its family's.
type saved struct {
	Parse
	Manifest string         `json:"manifest"` // its key in the cache
	Files    snapshot.Index `json:"files"`
}

// A Start is a manifest that a parse starts from. The zero value is none.
type Start struct {
	Parse   Parse
	Changes snapshot.Changes // since then
}

// Continue returns the start that a manifest in a container's memory gives, if it can be one.
func Continue(last Input, parse Parse, in Input) (Start, bool) {
	if last.family != in.family {
		return Start{}, false
	}
	changes := snapshot.Diff(last.Snapshot.Files, in.Snapshot.Files)
	return Start{parse, changes}, CanParsePartly(in.Snapshot.Project, changes)
}

// Fetch links the best saved manifest for in to a new host file. Unless derived is set, only a
// clean parse of the same files will do.
func (c *Cache) Fetch(in Input, derived bool, file string) (Start, bool) {
	for _, key := range []string{in.Key(), in.family} {
		s, ok := c.find(in, key)
		if !ok || !derived && (s.Derived() || s.Snapshot != in.Snapshot.Hash) {
			continue
		}
		changes := snapshot.Diff(s.Files, in.Snapshot.Files)
		if !CanParsePartly(in.Snapshot.Project, changes) {
			continue
		}
		if c.disk.Link(s.Manifest, file) {
			return Start{s.Parse, changes}, true
		}
		c.disk.Delete(savedPrefix + key)
	}
	return Start{}, false
}

func (c *Cache) find(in Input, key string) (s saved, ok bool) {
	ok = c.get(savedPrefix+key, &s) && c.Usable(in, s.Provenance)
	return s, ok
}

// A Parser is a container that may lead a parse, or wait for another's.
type Parser interface {
	// Urgent is closed once a job waits for the container.
	Urgent() <-chan struct{}
	// Favor gives the container its full share of the CPU for what it is doing, without blocking.
	Favor()
}

// A lead is a clean parse that is under way.
type lead struct {
	by    Parser
	saved chan struct{}
}

// Lead makes p the only one that parses in from scratch, until it calls done. If another is doing
// so, it waits for that one, and done is nil. A leader that a job comes to wait for is favored, as
// on a busy machine it would hardly run.
func (c *Cache) Lead(ctx context.Context, in Input, p Parser) (done func(), err error) {
	stored, taken := c.parsing.LoadOrStore(in.Key(), lead{p, make(chan struct{})})
	leader := stored.(lead)
	if !taken {
		return func() { c.parsing.Delete(in.Key()); close(leader.saved) }, nil
	}
	for urgent := p.Urgent(); ; urgent = nil {
		select {
		case <-urgent:
			leader.by.Favor()
		case <-leader.saved:
			return nil, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Wants reports whether no manifest for in is saved or on its way. If so, the caller calls done
// once it has saved one.
func (c *Cache) Wants(in Input) (done func(), ok bool) {
	if _, taken := c.saving.LoadOrStore(in.Key(), nil); taken {
		return nil, false
	}
	done = func() { c.saving.Delete(in.Key()) }
	if _, found := c.find(in, in.Key()); found {
		done()
		return nil, false
	}
	return done, true
}

// A Manifest is a container's bytes in the cache. No other job finds it until it is saved.
type Manifest struct{ key string }

// Receive stores the manifest that a container sends after its length. It returns nil if it can't.
func (c *Cache) Receive(from io.Reader) *Manifest {
	m := &Manifest{"manifest/" + rand.Text()}
	if err := c.receive(m.key, from); err != nil {
		c.warn(err)
		return nil
	}
	return m
}

// Save offers a manifest of in to other jobs.
func (c *Cache) Save(in Input, parse Parse, m *Manifest) {
	s := saved{Parse: parse, Manifest: m.key, Files: in.Snapshot.Files}
	c.put(savedPrefix+in.Key(), s)
	c.put(savedPrefix+in.family, s)
}

func (c *Cache) receive(key string, from io.Reader) error {
	var size int64
	if err := binary.Read(from, binary.BigEndian, &size); err != nil {
		return err
	}
	to, err := c.disk.Create(key)
	if err != nil {
		return err
	}
	defer to.Close()
	if _, err := io.CopyN(to, from, size); err != nil {
		return err
	}
	return to.Commit()
}
