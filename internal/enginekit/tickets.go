// Package enginekit has what every engine of the sandbox needs, whatever runs its boxes.
package enginekit

import (
	"crypto/rand"
	"strings"
	"sync"

	"github.com/dbtbox/dbtbox/sandbox"
)

// The labels of a box.
const (
	OwnerLabel  = "dbtbox.owner"
	RealmLabel  = "dbtbox.realm"
	TicketLabel = "dbtbox.ticket"
)

// Labels returns those that say whose a box is.
func Labels(owner sandbox.Owner) map[string]string {
	return map[string]string{OwnerLabel: owner.ID, RealmLabel: owner.Realm}
}

// Tickets tell an engine's boxes that are in use from those that it has given up on. If the engine
// goes away while a box is made or removed, nothing removes it, and we may not even have learnt its
// id. So each box is labelled with a ticket, which is held while the box is wanted.
type Tickets struct {
	issuer string
	held   sync.Map
}

// NewTickets returns tickets that differ from all others.
func NewTickets() *Tickets { return &Tickets{issuer: rand.Text()} }

// Issue returns a ticket, which is held until it is given back.
func (t *Tickets) Issue() string {
	ticket := t.issuer + rand.Text()
	t.held.Store(ticket, nil)
	return ticket
}

// GiveBack marks a ticket's box as no longer wanted.
func (t *Tickets) GiveBack(ticket string) { t.held.Delete(ticket) }

// Abandoned reports whether the box with these labels has a dead owner, or a ticket that was given back here.
func (t *Tickets) Abandoned(labels map[string]string, alive func(owner string) bool) bool {
	ticket := labels[TicketLabel]
	_, held := t.held.Load(ticket)
	return !held && strings.HasPrefix(ticket, t.issuer) || !alive(labels[OwnerLabel])
}
