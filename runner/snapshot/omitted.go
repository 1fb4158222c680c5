package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/dbtbox/dbtbox/runner/internal/sensitive"
)

// builtKinds are the files without which a build can differ from plain dbt's and still pass.
const builtKinds = kindSQL | kindYAML | kindPython | kindJavaScript | kindCSV | kindOSI

// omit notes that a path is left out at which dbt would read files of the kinds k.
func (c *capture) omit(sc *scope, at string, k kinds, isDir bool) {
	if k&builtKinds != 0 && !c.ignored(sc, at, isDir) {
		c.omitted = append(c.omitted, at)
	}
}

// ignored reports whether a project's .dbtignore keeps dbt from reading a path.
func (c *capture) ignored(sc *scope, at string, isDir bool) bool {
	b := c.files[sc.prefix+".dbtignore"].blob
	if b == nil || b.size > maxYAML {
		return false
	}
	if sc.ignore == nil {
		text, _ := os.ReadFile(b.path) // what can't be read ignores nothing
		var patterns []gitignore.Pattern
		for line := range strings.Lines(string(text)) {
			if line = strings.TrimRight(line, "\r\n"); line != "" && line[0] != '#' {
				patterns = append(patterns, gitignore.ParsePattern(line, nil))
			}
		}
		sc.ignore = gitignore.NewMatcher(patterns)
	}
	return sc.ignore.Match(strings.Split(strings.TrimPrefix(at, sc.prefix), "/"), isDir)
}

// hidesResource reports whether dbt would read a file below a withheld folder. It looks only at names.
func (c *capture) hidesResource(s search, parent folder, name, at string) bool {
	if name == "__pycache__" {
		s.kinds &^= kindPython // nobody's model
	}
	if s.kinds&builtKinds == 0 || name == ".git" || c.ignored(s.scope, at, true) {
		return false
	}
	f, err := parent.enter(name)
	if err != nil {
		return !absent(err) && !errors.Is(err, fs.ErrPermission)
	}
	defer f.close()
	entries, err := f.list()
	if err != nil || c.visit(at, len(entries)) != nil {
		return true
	}
	for _, e := range entries {
		below := path.Join(at, e.Name)
		if e.Type.IsDir() {
			if c.hidesResource(s, f, e.Name, below) {
				return true
			}
		} else if e.Name[0] != '.' && s.kinds&builtKinds&kindsOf(sensitive.Fold(e.Name)) != 0 && !c.ignored(s.scope, below, false) {
			return true
		}
	}
	return false
}
