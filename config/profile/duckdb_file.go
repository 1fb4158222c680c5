package profile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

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
