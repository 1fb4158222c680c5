package parsecache

import (
	"testing"
	"time"
)

func TestWhatAContainerMayShareFollowsFromWhatItRan(t *testing.T) {
	var none Provenance
	then := time.Unix(1e9, 0)
	now := then.Add(time.Minute)
	clean := none.Parsed(none, "a", then)
	derived := clean.Parsed(clean, "b", then)

	for name, tt := range map[string]struct {
		got              Provenance
		derivedAt        time.Time
		manifest, answer bool
	}{
		"a first parse":                         {clean, time.Time{}, true, true},
		"a saved parse of the same files":       {none.Parsed(clean, "a", now), time.Time{}, true, true},
		"a saved parse of other files":          {none.Parsed(clean, "b", now), now, true, true},
		"from scratch, after other files":       {clean.Parsed(none, "b", now), now, true, true},
		"a derived parse keeps its age":         {derived.Parsed(derived, "c", now), then, true, true},
		"and passes it on when it is saved":     {none.Parsed(derived, "b", now), then, true, true},
		"after a look-up":                       {clean.Asked(false), time.Time{}, false, true},
		"after a template":                      {clean.Asked(true), time.Time{}, false, false},
		"a look-up doesn't undo a template":     {clean.Asked(true).Asked(false), time.Time{}, false, false},
		"and neither does another parse at all": {clean.Asked(true).Parsed(none, "a", now), time.Time{}, false, false},
	} {
		if p := tt.got; !p.DerivedAt.Equal(tt.derivedAt) || p.MayShareManifest() != tt.manifest || p.MayShareAnswer() != tt.answer {
			t.Errorf("%s: %+v", name, p)
		}
	}

	if never := (time.Time{}); !derived.usable(now, never) || derived.usable(then.Add(DerivedLife+1), never) ||
		derived.usable(now, now) || !clean.usable(then.Add(2*DerivedLife), now) {
		t.Error("a derived parse, and no other, ends with its life or with a clean parse")
	}
}
