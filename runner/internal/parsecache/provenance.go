// Package parsecache owns what one container's work may do for another job: the manifests that it
// saves, and the answers that depend on a manifest alone. Provenance has the rules. The host never
// decodes a manifest.
package parsecache

import (
	"slices"
	"time"
)

// DerivedLife is how long a derived parse may be used.
const DerivedLife = 30 * time.Minute

// A Provenance says what code has run on the way to a manifest, and since. The zero value is that of
// a container that has done nothing.
//
// Parsing runs the project's code. So a parse that builds on other files' is derived: code that has
// since been deleted can have shaped it. Any other is clean.
type Provenance struct {
	// Snapshot is the hash of the files that were last parsed.
	Snapshot string `json:"snapshot"`
	// DerivedAt is zero for a clean parse. Otherwise it is when its line of parses stopped being clean.
	DerivedAt time.Time `json:"derived_at,omitzero"`

	answered bool // it has had a request of a job's
	rendered bool // that request could run a caller's template
}

// Parsed returns the provenance once a snapshot has been parsed, starting from a manifest that has
// the provenance start, which is zero if there was none.
func (p Provenance) Parsed(start Provenance, snapshot string, now time.Time) Provenance {
	times := []time.Time{p.DerivedAt, start.DerivedAt}
	for _, earlier := range []string{p.Snapshot, start.Snapshot} {
		if earlier != "" && earlier != snapshot {
			times = append(times, now)
		}
	}
	if times = slices.DeleteFunc(times, time.Time.IsZero); len(times) > 0 {
		p.DerivedAt = slices.MinFunc(times, time.Time.Compare)
	}
	p.Snapshot = snapshot
	return p
}

// Asked returns the provenance once a job's request has been sent.
func (p Provenance) Asked(mayRender bool) Provenance {
	p.answered, p.rendered = true, p.rendered || mayRender
	return p
}

// Derived reports whether other files' code ran on the way to the manifest.
func (p Provenance) Derived() bool { return !p.DerivedAt.IsZero() }

// MayShareManifest reports whether the container may still parse, and save what it has parsed.
func (p Provenance) MayShareManifest() bool { return !p.answered }

// MayShareAnswer reports whether another job may be given the container's answer. One that has
// rendered a caller's template can be made to say anything.
func (p Provenance) MayShareAnswer() bool { return !p.rendered }

// usable reports whether the manifest may serve now, if a clean parse last replaced the derived
// ones of its kind at cleanedAt.
func (p Provenance) usable(now, cleanedAt time.Time) bool {
	return !p.Derived() || now.Sub(p.DerivedAt) <= DerivedLife && p.DerivedAt.After(cleanedAt)
}
