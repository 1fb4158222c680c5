package snapshot

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// propertyKeys are the lists that dbt reads in a YAML file under a resource path.
var propertyKeys = strings.Fields(`models seeds snapshots sources macros analyses exposures metrics
	semantic_models saved_queries functions groups unit_tests data_tests tests`)

// Every profile has both keys. They are looked for in the text, where a comment or a second document
// can't hide them.
var (
	outputsKey = regexp.MustCompile(`\boutputs["']?\s*:`)
	typeKey    = regexp.MustCompile(`\btype["']?\s*:`)
)

// judgeProfiles tells dbt's logins from the properties of, say, a model called profiles. It reports
// whether the file would count for dbt, by declaring something or by being invalid, and whether a job
// may see it.
func judgeProfiles(b *blob) (counts, safe bool) {
	doc, err := b.yaml()
	if err != nil {
		return true, false
	}
	if !slices.ContainsFunc(propertyKeys, func(key string) bool {
		list := lookup(doc, key)
		return list != nil && list.Kind == yaml.SequenceNode
	}) {
		return lookup(doc, "<<") != nil, false
	}
	text, err := os.ReadFile(b.path)
	return true, err == nil && utf8.Valid(text) && (!outputsKey.Match(text) || !typeKey.Match(text))
}
