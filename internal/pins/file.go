package pins

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxBytes    = 32 << 20
	maxPackages = 2000
	maxLine     = 2000 // characters of one requirement
)

// A File is what a project's file says.
type File struct {
	// Required are to be installed.
	Required []Requirement
	// Constraints give the versions of what those need.
	Constraints []Requirement
	// LeftOut names each part that was not taken, and why. It quotes no address, which may hold a login.
	LeftOut []string
}

var tomlLock = regexp.MustCompile(`(?m)^\[\[packages?\]\]`)

// Read reads a uv.lock or a requirements file, whichever the content is. indexes are the addresses,
// besides PyPI's, that the build takes packages from.
func Read(r io.Reader, indexes []string) (File, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return File{}, err
	}
	if len(data) > maxBytes {
		return File{}, fmt.Errorf("it is over %d MiB", maxBytes>>20)
	}
	// PowerShell's `pip freeze >` writes UTF-16, with a byte order mark.
	if data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data); err != nil {
		return File{}, err
	}
	content := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))

	var f File
	if tomlLock.MatchString(content) {
		err = f.readLock(content, indexes)
	} else {
		err = f.readRequirements(content)
	}
	switch {
	case err != nil:
		return File{}, err
	case f.full():
		return File{}, fmt.Errorf("it has more than %d entries", maxPackages)
	case len(f.Required) == 0:
		return File{}, errors.New(strings.Join(append([]string{"it names no package that can be taken"}, f.LeftOut...), "\n  "))
	}
	return f, nil
}

func (f *File) full() bool {
	return max(len(f.Required), len(f.Constraints), len(f.LeftOut)) > maxPackages
}

func (f *File) leaveOut(format string, args ...any) {
	f.LeftOut = append(f.LeftOut, fmt.Sprintf(format, args...))
}
