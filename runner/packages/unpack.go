package packages

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"
)

const maxDepth = 64

// Unpack stages the package folder from a tar archive. The archive may hold regular files inside
// packages, and links that stand for whole local packages. No mode, owner or time is taken from it.
func (in *Installation) Unpack(archive io.Reader) error {
	if err := errors.Join(in.root.Mkdir(stage, 0o700), in.root.Mkdir(newFolder, 0o755)); err != nil {
		return err
	}
	var links []*tar.Header
	entries, room := tar.NewReader(endless{archive}), in.MaxBytes
	for count := 1; ; count++ {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return fmt.Errorf("read the packages: %w", err)
		}
		if err := in.checkEntry(entry); err != nil {
			return err
		}
		switch room -= entry.Size; {
		case count > in.MaxFiles:
			return fmt.Errorf("%w: they have more than %d files; raise `limits.snapshot_files`", ErrLimit, in.MaxFiles)
		case room < 0:
			return fmt.Errorf("%w: they hold more than %d bytes; raise `limits.snapshot_bytes`", ErrLimit, in.MaxBytes)
		case entry.Typeflag == tar.TypeSymlink:
			links = append(links, entry)
			continue
		}
		name := path.Join(newFolder, entry.Name)
		if err := errors.Join(in.root.MkdirAll(path.Dir(name), 0o755), in.write(name, entries)); err != nil {
			return err
		}
	}
	// Links come last, so that nothing is written through one.
	toProject := strings.Repeat("../", strings.Count(in.Folder, "/")+1)
	for _, link := range links {
		if err := in.root.Symlink(path.Join(toProject, link.Linkname), path.Join(newFolder, link.Name)); err != nil {
			return err
		}
	}
	err := in.write(path.Join(newFolder, marker), strings.NewReader("`dbtbox deps` replaces all that is in this folder.\n"))
	in.unpacked = err == nil
	return err
}

func (in *Installation) checkEntry(entry *tar.Header) error {
	why, depth := "", strings.Count(entry.Name, "/")
	switch {
	case !plainPath(entry.Name) || depth > maxDepth:
		why = "its path is not a plain one inside the package folder"
	case entry.Typeflag == tar.TypeSymlink && (depth > 0 || entry.Size != 0 || !slices.Contains(in.Local, entry.Linkname)):
		why = "it is a link, and not to a local package that the project declares"
	case entry.Typeflag != tar.TypeSymlink && (depth == 0 || entry.Typeflag != tar.TypeReg):
		why = "it is not a regular file inside a package"
	default:
		return nil
	}
	return fmt.Errorf("the package file %.200q is %w: %s", entry.Name, ErrRefused, why)
}

// plainPath reports whether name is a clean relative path that no terminal or git would take
// orders from. macOS ignores letter case, and may ignore characters that don't print.
func plainPath(name string) bool {
	return fs.ValidPath(name) && name != "." &&
		!strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }) &&
		!slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git")
}

// endless makes a stream that ends early an error. Package tar would take one that ends between
// two files for a whole archive.
type endless struct{ io.Reader }

func (r endless) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// write makes a new file.
func (in *Installation) write(name string, content io.Reader) error {
	file, err := in.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
