package untrusted

import (
	"regexp"
	"strings"
)

const (
	// minMasked keeps values such as 1 or no from blanking out every other word. A shorter private
	// value is masked only where it is quoted.
	minMasked = 4
	// maxSearches bounds how many values are looked for in the project's names.
	maxSearches = 100
	// dbtWords are in ids and log lines, though no file of a project's need mention them.
	dbtWords = "model seed snapshot source test unit_test operation function analysis macro successfully"
)

// privateValues are those that a job was given, and that no log or record may keep.
type privateValues struct {
	values []string
	marker *strings.Replacer // puts each between NULs; nil if there are none
	names  func() string     // in lower case; nil until the project has been read
	named  map[string]bool   // whether names has a value
}

func newPrivateValues(values []string) privateValues {
	var forms, pairs []string
	for line := range strings.Lines(strings.ReplaceAll(strings.Join(values, "\n"), "\x00", "")) {
		line = strings.TrimSpace(line)
		// Warehouses fold the case of names, and the log quotes a container's standard error.
		for _, form := range []string{line, strings.ToLower(line), strings.ToUpper(line), escaped(line)} {
			if len(form) >= minMasked {
				forms = append(forms, form)
			} else if form != "" {
				forms = append(forms, `"`+form+`"`, `'`+form+`'`)
			}
		}
	}
	for _, form := range sortedLongestFirst(forms) {
		pairs = append(pairs, form, "\x00"+form+"\x00")
	}
	if pairs == nil {
		return privateValues{}
	}
	return privateValues{values: values, marker: strings.NewReplacer(pairs...), named: map[string]bool{}}
}

// What comes before or after a value that is part of a longer name.
var (
	nameBefore = regexp.MustCompile(`\w\.?$`)
	nameAfter  = regexp.MustCompile(`^\.?\w`)
)

// mask hides each value, unless it is only part of a name that the project's own files account for.
// Such a name would be there whatever the value was.
func (p *privateValues) mask(s string) string {
	if p.marker == nil {
		return s
	}
	s = strings.ReplaceAll(s, "\x00", "")
	var masked strings.Builder
	end := 0
	for i, part := range strings.Split(p.marker.Replace(s), "\x00") {
		start := end
		end += len(part)
		if isValue := i%2 == 1; isValue {
			inName := nameBefore.MatchString(s[max(0, start-2):start]) || nameAfter.MatchString(s[end:])
			if !inName || !p.inNames(strings.ToLower(part)) {
				part = "***"
			}
		}
		masked.WriteString(part)
	}
	return masked.String()
}

func (p *privateValues) inNames(value string) bool {
	found, known := p.named[value]
	if !known && p.names != nil && len(p.named) < maxSearches {
		found = strings.Contains(dbtWords, value) || strings.Contains(p.names(), value)
		p.named[value] = found
	}
	return found
}
