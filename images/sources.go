package images

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
)

// Without all:, embed would leave out __init__.py and __main__.py.
//
//go:embed Dockerfile requirements.txt requirements-excluded.txt layers/*.sh layers/*.py layers/dbt2 all:worker/dbtbox_worker
var embedded embed.FS

// file is an entry of the build context.
type file struct {
	name string
	data []byte
}

// placement says where an embedded file goes in the build context: each stage copies one folder, so
// that it is rebuilt only when its own inputs change.
var placement = map[string]string{
	"requirements.txt":          "packages/requirements.txt",
	"requirements-excluded.txt": "packages/requirements-excluded.txt",
	"layers/packages.sh":        "packages/packages.sh",
	"layers/installers.sh":      "packages/installers.sh",
	"layers/additions.sh":       "additions/additions.sh",
	"layers/extensions.py":      "extensions/extensions.py",
}

// sources returns the part of the build context that every recipe shares, in a fixed order.
var sources = sync.OnceValue(func() []file {
	files, err := readSources(embedded)
	if err != nil {
		panic(err) // Reading embedded files can't fail.
	}
	return files
})

func readSources(fsys fs.FS) ([]file, error) {
	var files []file
	err := fs.WalkDir(fsys, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || isLitter(name) {
			return err
		}
		data, err := fs.ReadFile(fsys, name)
		if placed, ok := placement[name]; ok {
			name = placed
		}
		files = append(files, file{strings.TrimPrefix(name, "worker/"), data})
		return err
	})
	return files, err
}

// isLitter reports whether Python, a linter or an editor left the file in the checkout. Such files
// must not change the tag.
func isLitter(name string) bool {
	return strings.Contains(name, "/.") || path.Base(path.Dir(name)) == "__pycache__"
}

var (
	sourcesDigest = sync.OnceValue(func() []byte { return digestOf(sources()) })
	// layersDigest leaves out the worker, whose edits keep the layers below it.
	layersDigest = sync.OnceValue(func() []byte {
		return digestOf(slices.DeleteFunc(slices.Clone(sources()), func(f file) bool { return strings.HasPrefix(f.name, "dbtbox_worker/") }))
	})
)

func digestOf(files []file) []byte {
	h := sha256.New()
	for _, f := range files {
		fmt.Fprintf(h, "%q %d\n", f.name, len(f.data))
		h.Write(f.data)
	}
	return h.Sum(nil)
}

//go:embed requirements.txt
var lock string

// locked returns the version of a package that the default image has.
func locked(name string) string {
	_, rest, _ := strings.Cut(lock, "\n"+name+"==")
	return strings.Fields(rest)[0]
}

func lockedDBT() string { return locked("dbt-core") }
