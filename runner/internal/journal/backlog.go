package journal

import (
	"sync"

	"github.com/dbtbox/dbtbox/runner/records"
)

// maxBacklog bounds the memory that callers can fill with refused jobs while the disk is full.
const maxBacklog = 1000

// A backlog holds the final records that could not be written, until they can be.
type backlog struct {
	mu   sync.Mutex
	held []records.Record // oldest first
}

// hold reports whether it kept the record. It always keeps that of a job which the records have as
// unfinished, or the job would seem to go on for ever. Those are few: no more are admitted while
// writes fail.
func (b *backlog) hold(record records.Record, unfinished bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.held) >= maxBacklog && !unfinished {
		return false
	}
	b.held = append(b.held, record)
	return true
}

// flush saves records until one fails, and returns how many are left. Only one flush may run at a time.
func (b *backlog) flush(save func(records.Record) error) (left int, err error) {
	b.mu.Lock()
	held := b.held
	b.mu.Unlock()

	saved := 0
	for ; saved < len(held); saved++ {
		if err = save(held[saved]); err != nil { // with no lock held, as it may wait for another process
			break
		}
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.held = b.held[saved:]; len(b.held) == 0 {
		b.held = nil
	}
	return len(b.held), err
}
