package egress

import (
	"errors"
	"strings"
	"testing"
)

var longestName = strings.Repeat(strings.Repeat("a", 63)+".", 4)[:253]

func TestAnySpellingOfAListedNameIsLookedUp(t *testing.T) {
	spellings := []string{longestName, longestName + ".", strings.ToUpper(longestName)}
	for _, listed := range append(spellings, "*."+longestName[64:], "*."+strings.ToUpper(longestName[64:])+".") {
		for _, asked := range spellings {
			p, lookups := newProxy(t, listed+":5439")
			if _, _, err := p.dial(t.Context(), "", asked+":5439"); errors.Is(err, ErrRefused) || lookups.Load() == 0 {
				t.Errorf("%s, with %s listed: %v", asked, listed, err)
			}
		}
	}
}

func TestAHostHasOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"Cluster.Example.TEST.:5439":        "cluster.example.test:5439",
		"[2001:0DB8:0:0:0:0:0:1]:5439":      "[2001:db8::1]:5439",
		"2001:db8::1:5439":                  "",
		"a.test..:5439":                     "",
		longestName + "a:5439":              "",
		strings.Repeat("a", 64) + ".test:1": "",
	} {
		if got, err := parseTarget(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%s: got %s, %v; want %q", text, got, err, want)
		}
	}
}
