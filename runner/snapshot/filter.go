package snapshot

import (
	"bytes"
	"path"
	"strings"

	"github.com/dbtbox/dbtbox/runner/internal/sensitive"
)

const projectFile = "dbt_project.yml"

// packageFiles say which packages a project needs.
var packageFiles = []string{"packages.yml", "dependencies.yml", "package-lock.yml"}

// rootFiles are what dbt reads beside dbt_project.yml.
var rootFiles = append([]string{"selectors.yml", "catalogs.yml", "vars.yml", ".dbtignore"}, packageFiles...)

// kinds is a set of file types.
type kinds uint16

const (
	kindSQL kinds = 1 << iota
	kindYAML
	kindMarkdown
	kindPython
	kindJavaScript
	kindCSV
	kindOSI   // a semantic model in JSON
	kindAsset // shown by dbt's documentation site
	kindData  // CSV or Parquet for the warehouse
	kindAny   // any file in one of the operator's data folders

	dataKinds = kindData | kindAny
)

// kindsOf classifies a folded file name. Like dbt, it ignores editors' droppings.
func kindsOf(name string) kinds {
	if name[0] == '#' || name[0] == '~' {
		return kindAny
	}
	switch ext := path.Ext(name); ext {
	case ".sql":
		return kindAny | kindSQL
	case ".yml", ".yaml":
		return kindAny | kindYAML
	case ".md":
		return kindAny | kindMarkdown
	case ".py":
		return kindAny | kindPython
	case ".js":
		return kindAny | kindJavaScript
	case ".json":
		return kindAny | kindOSI
	case ".csv":
		return kindAny | kindCSV | kindData
	case ".parquet":
		return kindAny | kindData
	case ".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".ico", ".pdf":
		return kindAny | kindAsset
	case ".j2", ".jinja", ".jinja2":
		return kindAny | kindsOf("x"+strings.TrimSuffix(name, ext))&(kindSQL|kindMarkdown)
	case ".gz", ".zst":
		return kindAny | kindsOf("x"+strings.TrimSuffix(name, ext))&kindData
	}
	return kindAny
}

// traits are what the start of a file reveals. Names alone can't tell a service
// account's key from a semantic model or from data: all three are JSON.
type traits struct{ privateKey, semanticModel bool }

func traitsOf(head []byte) traits {
	return traits{
		privateKey:    sensitive.HoldsKey(head),
		semanticModel: bytes.Contains(head, []byte(`"semantic_model"`)),
	}
}

// admit reports whether such content may enter a snapshot as one of k.
func (t traits) admit(k kinds) bool {
	switch {
	case k&^(kindOSI|kindAny) != 0:
		return true
	case t.privateKey:
		return false
	}
	return k&kindAny != 0 || t.semanticModel
}
