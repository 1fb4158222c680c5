package docker

import (
	"crypto/rand"
	"strings"
	"sync"
)

const ticketLabel = "dbtbox.ticket"

// tickets tell an Engine's containers that are in use from those that it has given up on. If the
// engine goes away between a create and a start, auto-remove never fires, and we may not even have
// learnt the id. So each container is labelled with a ticket, which is held while it is wanted.
type tickets struct {
	issuer string // differs for each Engine
	held   sync.Map
}

func (t *tickets) issue() string {
	ticket := t.issuer + rand.Text()
	t.held.Store(ticket, nil)
	return ticket
}

func (t *tickets) giveBack(ticket string) { t.held.Delete(ticket) }

// returned reports whether the ticket was issued here, and is no longer held.
func (t *tickets) returned(ticket string) bool {
	_, held := t.held.Load(ticket)
	return !held && strings.HasPrefix(ticket, t.issuer)
}
