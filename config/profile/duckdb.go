package profile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

const inMemory = ":memory:"

// DuckDB is a database on this host.
type DuckDB struct {
	Path     string // absolute, links resolved, maybe not there yet; "" for :memory:
	FileName string // the base name as the profile wrote it, which names the catalogue
	Attach   []Attachment
}

// Attachment is one item of a DuckDB target's attach list.
type Attachment struct {
	Path, FileName string // as in DuckDB
	ReadOnly       bool
	Fields         map[string]any // alias, type and the like, without path and read_only
}

// The keys of dbt-duckdb's DuckDBCredentials and Attachment that a local
// database may have. plugins and module_paths are left out on purpose: they
// name host code, and a plugin's configuration holds its secrets.
var (
	duckDBPlain   = keys("disable_transactions keep_open retries capabilities")
	duckDBChecked = keys("path attach settings config_options extensions external_root")
	attachPlain   = keys("alias type capabilities")

	schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+_]+:`)
)

func (p *Profile) duckDB(t *Target, e *entry) {
	if key := remoteDuckDBKey(e); key != "" {
		if !p.trusted() {
			e.fail(untrusted(fmt.Sprintf("its `%s` reaches beyond the project", key)))
			return
		}
		p.remote(t, e, remoteDuckDB(e))
		return
	}
	e.allow(commonKeys, duckDBPlain, duckDBChecked)
	e.visible(slices.Concat(duckDBPlain, duckDBChecked)...)
	if e.err != nil {
		return
	}
	t.Public = e.pick(duckDBPlain)
	t.publish(e, nil)
	placeSettings(t.Public, e, nil)
	t.publishExtensions(e)
	if root := e.text("external_root"); root != "" {
		if !filepath.IsLocal(root) || strings.HasPrefix(root, "~") {
			e.failf("`external_root` must be a relative path inside the project, since jobs see no other host folder")
		}
		t.Public["external_root"] = root
	}

	t.DuckDB = &DuckDB{}
	t.DuckDB.Path, t.DuckDB.FileName = p.database(e, "duckdb")
	e.each("attach", func(item *entry) { t.DuckDB.Attach = append(t.DuckDB.Attach, p.attachment(item)) })
}

// publishExtensions keeps names only: a repository's URL can hold a token.
func (t *Target) publishExtensions(e *entry) {
	extensions := e.list("extensions")
	eachText("", extensions, func(_, text string) {
		if !plainName.MatchString(text) {
			e.failf("`extensions` may hold only the names of extensions and repositories, not paths or URLs")
		}
	})
	if len(extensions) > 0 {
		t.Public["extensions"] = extensions
	}
}

func (p *Profile) attachment(e *entry) Attachment {
	e.allow(attachPlain, keys("path read_only options"))
	e.require("path")
	options := &entry{values: e.mapping("options")}
	for _, name := range sortedKeys(options.values) {
		if name != "type" && name != "read_only" {
			e.refuse("options." + name)
		}
	}
	if !e.has("type") {
		e.values["type"] = options.get("type")
	}
	a := Attachment{ReadOnly: e.boolean("read_only") || options.boolean("read_only"), Fields: e.pick(attachPlain)}
	e.fail(options.err)
	a.Path, a.FileName = p.database(e, strings.ToLower(e.text("type")))
	if a.ReadOnly && a.Path == "" {
		e.failf("DuckDB can't attach a database in memory as `read_only`")
	}
	return a
}

// database resolves and checks the entry's path.
func (p *Profile) database(e *entry, format string) (path, name string) {
	written := e.text("path")
	if e.err != nil || written == "" || written == inMemory {
		return "", ""
	}
	path, info, err := p.disk.resolve(written)
	switch {
	case !p.trusted() && (err != nil || !hostpath.Within(p.disk.project, path)):
		// One message, whatever is out there.
		err = untrusted("its `path` is not a file inside the project")
	case !p.trusted() && format == "sqlite":
		err = untrusted("it attaches a database that is not DuckDB's")
	case errors.Is(err, errLinkLeaves):
		err = fmt.Errorf("`path`: %w; write the database's real path in the profile", err)
	case err == nil:
		if err = p.disk.checkDatabase(path, info, format); err != nil && !p.trusted() {
			err = untrusted(err.Error())
		}
	}
	e.fail(err)
	return path, filepath.Base(written)
}

// checkDatabase makes sure that mounting or replacing the file at a resolved
// path, and its log, touches a database and nothing else.
func (d *disk) checkDatabase(path string, info fs.FileInfo, format string) error {
	if slices.ContainsFunc(strings.Split(path, "/"), func(s string) bool { return strings.EqualFold(s, ".git") }) {
		return fmt.Errorf("the database %s is under .git", path)
	}
	if wal, err := os.Lstat(path + ".wal"); err == nil && !wal.Mode().IsRegular() {
		return fmt.Errorf("%s.wal is not a regular file", path)
	}
	if info == nil {
		return nil
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	return checkHeader(path, format)
}

func checkHeader(path, format string) error {
	header, err := readStart(path, 16)
	switch {
	case err != nil:
		return err
	case format == "sqlite" && string(header) != "SQLite format 3\x00":
		return fmt.Errorf("%s is not a SQLite database", path)
	case format != "sqlite" && (len(header) < 12 || string(header[8:12]) != "DUCK"): // after a checksum
		return fmt.Errorf("%s is not a DuckDB database", path)
	}
	return nil
}
