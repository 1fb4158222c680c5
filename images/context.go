package images

import (
	"archive/tar"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/internal/authorities"
)

// hostSettings are the variables that a build takes from the host.
var hostSettings = []string{
	"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
}

// BuildArgs returns the Dockerfile's arguments: the base, the labels' values, and the host's index
// and proxy settings. Those can hold passwords, so don't log them.
func (r Recipe) BuildArgs() map[string]*string {
	args := map[string]*string{
		"BASE":     new(cmp.Or(r.Base, DefaultBase)),
		"LAYERS":   new(r.digest(layersDigest())),
		"ADAPTERS": new(strings.Join(r.decisiveAdapters(), ",")),
	}
	for _, name := range hostSettings {
		if value := os.Getenv(name); value != "" {
			args[name] = &value
		}
	}
	return args
}

// Context returns the build context as a tar stream, which the caller must close.
func (r Recipe) Context() (io.ReadCloser, error) {
	if err := r.Validate(); err != nil {
		return nil, err
	}
	certs, err := r.certificates()
	if err != nil {
		return nil, err
	}
	wheels, err := r.wheels()
	if err != nil {
		return nil, err
	}

	files := slices.Concat(sources(), r.dbtLayer().files("packages"), r.wholeImage().files("additions/more"))
	files = append(files, file{"extensions/extensions.txt", lines(r.extensions())}, file{"dbtbox_worker/stamp", []byte(Recipe{}.Tag())})
	if wanted := r.dbt2(); wanted != nil {
		files = append(files, file{"layers/dbt2/wanted.in", lines(wanted)})
	}
	if certs != nil {
		files = append(files, file{"packages/ca.pem", certs})
	}

	// A wheel folder can run to gigabytes, so the archive is streamed.
	pr, pw := io.Pipe()
	go func() { pw.CloseWithError(writeTar(pw, files, wheels)) }()
	return pr, nil
}

// certificates returns those of the recipe's CA bundle, or else of the host's.
func (r Recipe) certificates() ([]byte, error) {
	name := cmp.Or(r.CABundle, os.Getenv("PIP_CERT"), os.Getenv("REQUESTS_CA_BUNDLE"), os.Getenv("SSL_CERT_FILE"))
	if name == "" {
		return nil, nil
	}
	return authorities.Read(name)
}

// wheels returns the paths of the packages and extensions in the wheel folder.
func (r Recipe) wheels() ([]string, error) {
	if r.WheelDir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(r.WheelDir)
	if err != nil {
		return nil, fmt.Errorf("read the wheel folder: %w", err)
	}
	var paths []string
	for _, e := range entries {
		if !e.IsDir() && (archive.MatchString(e.Name()) || filepath.Ext(e.Name()) == ".duckdb_extension") {
			paths = append(paths, filepath.Join(r.WheelDir, e.Name()))
		}
	}
	if paths == nil {
		return nil, fmt.Errorf("the wheel folder %s holds no packages: fill it with `pip download`", r.WheelDir)
	}
	return paths, nil
}

func writeTar(w io.Writer, files []file, wheels []string) error {
	tw := tar.NewWriter(w)
	for _, f := range files {
		if err := addEntry(tw, f.name, int64(len(f.data)), bytes.NewReader(f.data)); err != nil {
			return err
		}
	}
	for _, path := range wheels {
		if err := addWheel(tw, path); err != nil {
			return fmt.Errorf("read the wheel folder: %w", err)
		}
	}
	return tw.Close()
}

func addWheel(tw *tar.Writer, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return addEntry(tw, "packages/wheels/"+filepath.Base(path), info.Size(), f)
}

// addEntry records no owner and no time, so that the builder's cache depends on contents alone.
func addEntry(tw *tar.Writer, name string, size int64, content io.Reader) error {
	if err := tw.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size}); err != nil {
		return err
	}
	_, err := io.Copy(tw, content)
	return err
}

func lines(items []string) []byte {
	if len(items) == 0 {
		return nil
	}
	return []byte(strings.Join(items, "\n") + "\n")
}
