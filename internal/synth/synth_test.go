package synth_test

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/dbtbox/dbtbox/internal/synth"
)

func generate(t *testing.T, models int) map[string]string {
	t.Helper()
	dir := t.TempDir()
	if err := synth.Write(dir, models, "dev"); err != nil {
		t.Fatal(err)
	}
	files, root := map[string]string{}, os.DirFS(dir)
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(root, name)
		files[name] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func countTests(t *testing.T, text string) (n int) {
	t.Helper()
	var doc struct {
		Models []struct {
			Columns []struct {
				Tests []string `yaml:"data_tests"`
			}
		}
	}
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
		t.Fatal(err)
	}
	for _, model := range doc.Models {
		for _, column := range model.Columns {
			n += len(column.Tests)
		}
	}
	return n
}

func TestProjectHasTheShapeAskedFor(t *testing.T) {
	ref := regexp.MustCompile(`ref\('(\w+)'\)`)
	for _, size := range []int{5, 6, 10, 11, 14, 15, 137} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			files := generate(t, size)
			nodes, read := map[string]bool{}, map[string]bool{}
			var models, tests int
			for name, text := range files {
				base, ext, _ := strings.Cut(path.Base(name), ".")
				nodes[base] = true
				if ext == "yml" {
					tests += countTests(t, text)
				} else if strings.HasPrefix(name, "models/") {
					models++
				}
				for _, match := range ref.FindAllStringSubmatch(text, -1) {
					read[match[1]] = true
				}
			}
			if models != size || tests != 2*size {
				t.Errorf("got %d models and %d tests", models, tests)
			}
			for name := range read {
				if !nodes[name] {
					t.Errorf("%s is read but does not exist", name)
				}
			}
			if leaf := synth.Leaf(size); !nodes[leaf] || read[leaf] {
				t.Errorf("%s is not a leaf", leaf)
			}
			if mid := synth.Mid(size); !read[mid] || !ref.MatchString(files[synth.MidFile(size)]) {
				t.Errorf("%s lacks parents or children", mid)
			}
		})
	}
}

func TestSameArgumentsGiveTheSameBytes(t *testing.T) {
	first, second := generate(t, 25), generate(t, 25)
	if !maps.Equal(first, second) {
		t.Error("two runs differ")
	}
}

func TestTooFewModelsAreRefused(t *testing.T) {
	if err := synth.Write(t.TempDir(), synth.MinModels-1, "dev"); err == nil {
		t.Error("got no error")
	}
}
