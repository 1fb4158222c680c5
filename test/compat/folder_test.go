package compat

import (
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	_ "modernc.org/sqlite" // the database/sql driver

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

const (
	// rootMark stands for a test's own folder.
	rootMark = "$ROOT"
	// maxSavedBytes keeps the cache's manifests out of the fixture. A cache may lose any entry.
	maxSavedBytes = 8 << 10
)

// A savedFile is one file of a state folder. One field is set, or none for an empty file.
type savedFile struct {
	Text  string   `json:"text,omitempty"`
	Bytes []byte   `json:"bytes,omitempty"`
	Link  string   `json:"link,omitempty"`
	SQL   []string `json:"sql,omitempty"` // makes the database
}

// marks returns what in a state folder depends on where the project is, each after the mark that
// stands for it in the fixture. The hashes are the release's: a recording checks them.
func marks(p *harness.Project) []string {
	return []string{
		rootMark, p.Root,
		"$PIN", fmt.Sprintf("%x", sha256.Sum256([]byte(p.Path("profiles.yml")+"\x00shop"))),
		"$DUCKDB", fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, `[]interface {}{"duckdb", interface {}(nil), %q}`, p.Path("dev.duckdb")))),
	}
}

// saveState returns the project's state folder as JSON, without dbt's own artifacts and the locks.
func saveState(t *testing.T, p *harness.Project) string {
	files := map[string]savedFile{}
	harness.Must(t, fs.WalkDir(os.DirFS(p.State), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && !slices.Contains([]string{"artifacts", "locks", "owners"}, name) {
			return err
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		path := filepath.Join(p.State, name)
		switch content := p.Read(path); {
		case name == "jobs.db":
			files[name] = savedFile{SQL: dump(t, path)}
		case len(content) > maxSavedBytes:
		case entry.Type() == fs.ModeSymlink:
			var link string
			link, err = os.Readlink(path)
			files[name] = savedFile{Link: link}
		case utf8.ValidString(content):
			files[name] = savedFile{Text: content}
		default:
			files[name] = savedFile{Bytes: []byte(content)}
		}
		return err
	}))
	data, err := json.MarshalIndent(files, "", "\t")
	harness.Must(t, err)
	saved := string(data) + "\n"
	for pair := range slices.Chunk(marks(p), 2) {
		if !strings.Contains(saved, pair[1]) {
			t.Fatalf("this release does not store %s as marks has it", pair[0])
		}
		saved = strings.ReplaceAll(saved, pair[1], pair[0])
	}
	return saved
}

func restoreState(t *testing.T, p *harness.Project, saved string) {
	t.Helper()
	for name, file := range fromJSON[map[string]savedFile](t, strings.NewReplacer(marks(p)...).Replace(saved)) {
		path := filepath.Join(p.State, name)
		p.Must(os.MkdirAll(filepath.Dir(path), 0o700))
		if file.Link != "" {
			p.Must(os.Symlink(file.Link, path))
			continue
		}
		p.Must(os.WriteFile(path, append(file.Bytes, file.Text...), 0o600))
		if file.SQL != nil {
			db, err := sql.Open("sqlite", path)
			p.Must(err)
			_, err = db.Exec(strings.Join(file.SQL, ";\n"))
			p.Must(err)
			p.Must(db.Close())
		}
	}
}

// dump returns the statements that make a database again.
func dump(t *testing.T, path string) []string {
	db, err := sql.Open("sqlite", path)
	harness.Must(t, err)
	defer db.Close()
	column := func(query string, args ...any) (values []string) {
		rows, err := db.Query(query, args...)
		harness.Must(t, err)
		defer rows.Close()
		for rows.Next() {
			var value string
			harness.Must(t, rows.Scan(&value))
			values = append(values, value)
		}
		harness.Must(t, rows.Err())
		return values
	}
	statements := slices.Concat(
		[]string{"PRAGMA journal_mode = " + column("PRAGMA journal_mode")[0], "BEGIN", "PRAGMA user_version = " + column("PRAGMA user_version")[0]},
		column("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL"),
	)
	for _, table := range column("SELECT name FROM sqlite_schema WHERE type = 'table'") {
		values := strings.Join(column("SELECT 'quote(' || name || ')' FROM pragma_table_info(?)", table), " || ', ' || ")
		statements = append(statements, column(fmt.Sprintf("SELECT 'INSERT INTO %s VALUES (' || %s || ')' FROM %[1]s", table, values))...)
	}
	return append(statements, "COMMIT")
}
