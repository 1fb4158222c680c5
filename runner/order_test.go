package runner_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestNoFileUsesALaterOnesNames(t *testing.T) {
	doc, err := os.ReadFile("doc.go")
	if err != nil {
		t.Fatal(err)
	}
	order := regexp.MustCompile(`\w+\.go`).FindAllString(string(doc), -1)
	files, _ := filepath.Glob("*.go")
	for _, name := range files {
		if name != "doc.go" && !strings.HasSuffix(name, "_test.go") && !slices.Contains(order, name) {
			t.Errorf("doc.go gives %s no place", name)
		}
	}
	later := map[string]string{} // the file of each name
	for _, name := range slices.Backward(order) {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, used := range file.Unresolved {
			if from, ok := later[used.Name]; ok {
				t.Errorf("%s uses %s of %s", name, used.Name, from)
			}
		}
		for declared, object := range file.Scope.Objects {
			if object.Kind != ast.Pkg {
				later[declared] = name
			}
		}
	}
}

func TestImportsRunOneWay(t *testing.T) {
	const module = "github.com/dbtbox/dbtbox/"
	layers := []string{"internal", "images", "config", "sandbox", "runner", "mcp", "cmd"}
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`,
		"../images/...", "../config/...", "../sandbox/...", "../runner/...", "../mcp/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	layer := func(path string) int {
		return slices.IndexFunc(layers, func(top string) bool { return strings.HasPrefix(path+"/", module+top+"/") })
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			if layer(imported) > layer(paths[0]) {
				t.Errorf("%s imports %s", paths[0], imported)
			}
		}
	}
}
