package parsecache

import "github.com/dbtbox/dbtbox/runner/internal/protocol"

const (
	answerPrefix = "answer/v2/"
	// maxRemembered bounds the answers kept decoded in memory, by the size of their JSON.
	maxRemembered = 12 << 20
)

// An Answer is the reply to a protocol.Lookup, and the parse that it came from.
type Answer struct {
	Reply protocol.Reply `json:"reply"`
	Parse Parse          `json:"parse"`
	// Value is the reply's result, decoded. An answer from memory has that in its place.
	Value any `json:"-"`
}

// Answer returns an earlier job's answer to a request.
func (c *Cache) Answer(in Input, request string) (Answer, bool) {
	key := answerPrefix + in.Key() + "/" + request
	c.mu.Lock()
	found, ok := c.answers[key]
	c.mu.Unlock()
	if ok && c.Usable(in, found.Parse.Provenance) {
		return found, true
	}
	var stored Answer
	ok = c.get(key, &stored)
	return stored, ok
}

// KeepAnswer keeps a new answer, if its provenance allows. One from a derived parse stays in
// memory, where a clean parse ends it.
func (c *Cache) KeepAnswer(in Input, request string, a Answer) {
	if a.Parse.MayShareAnswer() && !a.Parse.Derived() {
		c.put(answerPrefix+in.Key()+"/"+request, a)
	}
	c.Remember(in, request, a)
}

// Remember is KeepAnswer for one that came from disk, and has now been decoded.
func (c *Cache) Remember(in Input, request string, a Answer) {
	if !a.Parse.MayShareAnswer() {
		return
	}
	key := answerPrefix + in.Key() + "/" + request
	size := len(key) + len(a.Reply.Result)
	a.Reply.Result = nil

	c.mu.Lock()
	defer c.mu.Unlock()
	// Most entries are for snapshots that have passed, so starting afresh loses little.
	if c.size += size; c.answers == nil || c.size > maxRemembered {
		c.answers, c.size = map[string]Answer{}, size
	}
	c.answers[key] = a
}
