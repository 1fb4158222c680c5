package graph

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// MaxWords is the most words that a query may have. Each costs a pass over the project's text.
const MaxWords = 16

// A field is a piece of a node's text, in lower case, and what a match in it is worth.
type field struct {
	kind, name string // name tells apart the fields of one kind
	text       string
	weight     int
}

func fieldsOf(n *Node) (fields []field) {
	add := func(kind, name, text string, weight int) {
		if text != "" {
			fields = append(fields, field{kind, name, strings.ToLower(text), weight})
		}
	}
	add("name", "", n.Name, 40)
	add("source", n.Source, n.Source, 10)
	for _, tag := range n.Tags {
		add("tag", tag, tag, 14)
	}
	add("description", "", n.Description, 12)
	for _, c := range n.Columns {
		add("column", c.Name, c.Name, 12)
		add("description of column", c.Name, c.Description, 6)
	}
	add("sql", "", n.SQL, 3)
	add("path", "", n.Path, 2)
	add("id", "", n.ID, 1)
	return fields
}

// score rates a word's match: as the whole field, as a word of it, or as a part of one.
func (f *field) score(word string) int {
	stem := word
	if len(word) > 3 {
		stem = strings.TrimSuffix(word, "s")
	}
	switch {
	case !strings.Contains(f.text, stem):
		return 0
	case f.text == word:
		return 5 * f.weight
	case strings.TrimSuffix(f.text, "s") == stem:
		return 4 * f.weight
	case hasWord(f.text, stem) || hasWord(f.text, stem+"s"):
		return 2 * f.weight
	case len(word) < 3 && f.kind != "name": // it would be found everywhere
		return 0
	}
	return f.weight
}

// hasWord reports whether word is in s with no letter or digit on either side.
func hasWord(s, word string) bool {
	joins := func(i int) bool {
		return i >= 0 && i < len(s) && (s[i] > unicode.MaxASCII || unicode.IsLetter(rune(s[i])) || unicode.IsDigit(rune(s[i])))
	}
	for from := 0; ; {
		i := strings.Index(s[from:], word)
		if i < 0 {
			return false
		}
		if from += i + 1; !joins(from-2) && !joins(from-1+len(word)) {
			return true
		}
	}
}

var filler = strings.Fields("a an and are by do does for how in is of on or the to we what where which with")

// Words splits a query into what Search looks for. A lone * has none, and so matches everything.
func Words(query string) (words []string) {
	seen := map[string]bool{"": true}
	for word := range strings.FieldsSeq(strings.ToLower(query)) {
		if word = strings.Trim(word, "*?!,;\"'`"); !seen[word] {
			words, seen[word] = append(words, word), true
		}
	}
	if telling := slices.DeleteFunc(slices.Clone(words), func(w string) bool { return slices.Contains(filler, w) }); len(telling) > 0 {
		return telling
	}
	return words
}

// A Hit is a node that has at least one of a query's words.
type Hit struct {
	*Node
	words, score int
	aside        bool // it is listed after the others
}

// Search returns the nodes, of some types or of all, that have any of the words. Those with more
// of the words come first, then those that have them in better places, then the most used. A
// generated test's name is made of other nodes' words, so it comes last unless that name is the query.
func (g *Graph) Search(words []string, types ...string) (hits []Hit) {
	asName := strings.Join(words, "_")
	for _, n := range g.Nodes {
		if !n.isOneOf(types) {
			continue
		}
		hit := Hit{Node: n, score: 1}
		for _, word := range words {
			best, places := 0, 0
			for i := range n.fields {
				if score := n.fields[i].score(word); score > 0 {
					best, places = max(best, score), places+1
				}
			}
			if best > 0 {
				hit.words, hit.score = hit.words+1, hit.score+best+min(places, 5)
			}
		}
		if hit.words == 0 && len(words) > 0 {
			continue
		}
		if strings.EqualFold(n.Name, asName) {
			hit.score *= 4
		} else {
			hit.aside = n.Check != ""
		}
		hit.score *= g.prominence(n)
		hits = append(hits, hit)
	}
	slices.SortStableFunc(hits, func(a, b Hit) int {
		switch {
		case a.aside && !b.aside:
			return 1
		case b.aside && !a.aside:
			return -1
		}
		return cmp.Or(cmp.Compare(b.words, a.words), cmp.Compare(b.score, a.score), cmp.Compare(len(b.Children), len(a.Children)))
	})
	return hits
}

// prominence keeps the many nodes that repeat a model's words from burying it.
func (g *Graph) prominence(n *Node) int {
	switch {
	case n.Check != "":
		return 1
	case n.IsTest() || n.Type == "macro" && n.Package != g.Project:
		return 4
	case n.Type == "model" && !n.Superseded:
		return 20
	}
	return 16
}

// Matched says where the node has the words, such as "name" or "column fare", in at most a few places.
func (h Hit) Matched(words []string) []string {
	const most = 6
	places := []string{}
	explained := map[string]bool{}
	for _, f := range h.fields {
		matches := false
		for _, word := range words {
			// A path or an id repeats the name, so it is named only if nothing else has the word.
			if f.score(word) > 0 && (!explained[word] || f.kind != "path" && f.kind != "id") {
				matches, explained[word] = true, true
			}
		}
		if matches && len(places) < most {
			places = append(places, strings.TrimSpace(f.kind+" "+f.name))
		}
	}
	return places
}
