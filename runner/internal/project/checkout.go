package project

import (
	"sync"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/internal/checkout"
)

// A lineage is what the checkouts of one project share.
type lineage struct {
	index    int    // among the settings' projects
	firstDir string // which the image's pins are kept under

	mu          sync.Mutex
	latest      *Project
	profileName string
}

// Now returns the project's current checkout, which is p unless the operator's link to it has been
// pointed elsewhere. A job asks once, so that all of its files are of one commit.
func (p *Project) Now() *Project {
	l := p.lineage
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.latest
	if cfg := checkout.Follow(last.cfg); cfg != last.cfg {
		l.latest = newCheckout(cfg, last.state, cfg.ProjectDirs[l.index], last.watch)
		l.latest.Name, l.latest.lineage = last.Name, l
		go last.retire() // a capture may be under way
	}
	return l.latest
}

// Config returns the settings, with the folders of this checkout.
func (p *Project) Config() *config.Config { return p.cfg }

// retire lets go of what makes captures quick. A job that already has p can still make one.
func (p *Project) retire() {
	p.mu.Lock()
	source := p.source
	p.claim, p.source, p.retired = nil, nil, true
	p.mu.Unlock()
	if source != nil {
		source.Close()
	}
}
