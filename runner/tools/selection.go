package tools

import (
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

// maxTerms bounds a selection, since dbt walks the whole graph for each term.
const maxTerms = 5000

// Selection picks nodes, in dbt's own syntax.
type Selection struct {
	Models   runner.List `json:"models"   is:"shared positional" flag:"select s" help:"dbt's --select: +orders, tag:x."`
	Selector string      `json:"selector" is:"shared"                            help:"From selectors.yml."`
	Exclude  runner.List `json:"exclude"  is:"shared"                            help:"dbt's --exclude."`
}

// Validate splits the lists into terms, and refuses any that is an option.
func (s *Selection) Validate() (err error) {
	if s.Models, err = terms("models", s.Models); err != nil {
		return err
	}
	if s.Exclude, err = terms("exclude", s.Exclude); err != nil {
		return err
	}
	if s.Selector != "" && len(s.Models)+len(s.Exclude) > 0 {
		return fault.New(fault.InvalidParams, "selector can't be combined with models or exclude: dbt would ignore them.")
	}
	return nil
}

func (s *Selection) request() protocol.Selection {
	return protocol.Selection{Models: s.Models, Selector: s.Selector, Exclude: s.Exclude}
}

func (s *Selection) empty() bool { return len(s.Models)+len(s.Exclude) == 0 && s.Selector == "" }

func terms(name string, list runner.List) (runner.List, error) {
	all := strings.Fields(strings.Join(list, " "))
	if len(all) > maxTerms {
		return nil, fault.New(fault.LimitExceeded, "%s has %d terms, and the limit is %d.", name, len(all), maxTerms).
			WithHint("Select by tag, path or graph operator.")
	}
	if i := slices.IndexFunc(all, func(term string) bool { return strings.HasPrefix(term, "-") }); i >= 0 {
		return nil, fault.New(fault.InvalidParams, "%s takes only node selectors, and %q is an option.", name, text.Cut(all[i], 100)).
			WithHint("Pass options such as target or vars as parameters of their own.")
	}
	return all, nil
}
