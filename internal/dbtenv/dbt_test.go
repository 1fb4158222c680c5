package dbtenv_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/internal/dbtenv"
)

// python runs a script beside the dbt of the job image, with JSON on its input and output.
func python(t *testing.T, script string, in, out any) {
	t.Helper()
	input, err := json.Marshal(in)
	if err != nil {
		t.Fatal(err)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "docker", "run", "--rm", "--interactive", "--network=none", "--pull=never",
		"--entrypoint=python", config.Image{}.Recipe("duckdb").Tag(), "-c", script)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, out)
	}
	if err != nil {
		t.Fatalf("%v (`make setup` builds the job image)\n%s", err, &stderr)
	}
}

// The list that dbt keeps, and the variables that it reads without listing them.
const listVariables = `
import json, pathlib, re, dbt.cli, dbt_common
from dbt.env_vars import KNOWN_ENGINE_ENV_VARS as known
names = {name for v in known for name in (v.name, v.old_name) if name}
for folder in (*dbt.__path__, *dbt_common.__path__):
    for file in pathlib.Path(folder).rglob("*.py"):
        names.update(re.findall(r'(?:getenv\(|environ\.get\(|environ\[)\s*"(DBT_\w+)"', file.read_text()))
print(json.dumps(sorted(names)))`

func TestEachOfDBTsVariablesIsFollowedOrNamed(t *testing.T) {
	var names []string
	python(t, listVariables, nil, &names)
	if !slices.Contains(names, "DBT_ENGINE_TARGET") || !slices.Contains(names, "DBT_HTTP_TIMEOUT") {
		t.Fatalf("dbt's list was not found: %v", names)
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.write("../../.dbt/profiles.yml", "shop: &p {outputs: {default: {type: duckdb}}}\nchosen: *p")
			h.write("chosen/profiles.yml", "shop: {outputs: {default: {type: duckdb}}}")
			value := "chosen"
			if strings.HasSuffix(name, "_URL") {
				value = "https://chosen"
			}
			t.Setenv(name, value)
			cfg, _, prof := h.load()
			followed := strings.Contains(cfg.Target+prof.Name+prof.Path+cfg.ProjectDirs[0]+cfg.Egress.PackageHub, "chosen")
			words := strings.Fields(strings.NewReplacer(",", "", ".", "").Replace(h.verdict("")))
			if !followed && !slices.Contains(words, name) {
				t.Error("it is neither followed nor named: class it in variables.go")
			}
		})
	}
}

// For each file, its values, or null if a line of it is bad.
const parseFiles = `
import io, json, sys
from dotenv.parser import parse_stream
def values(text):
    found = list(parse_stream(io.StringIO(text, newline=None)))
    if not any(b.error for b in found):
        return {k: v for k, v in {b.key: b.value for b in found if b.key}.items() if v is not None}
print(json.dumps([values(text) for text in json.load(sys.stdin)]))`

var dotenvSamples = []string{
	"\ufeffA=é\r\nB=2\r\n", "# ours\n\nexport A = a b  # why\n", `A="a#b\n" # c`, "A= # none", "A=#a", "A=a$B#c",
	"A='1\r\n2'\nB", "A=1\nA", "'A B'=1", "my-key.x=1", "A: 1", "A='open\nB=2", "A=1\rB=2", "A=1\u00a0",
}

func TestAFileIsParsedAsDBTParsesIt(t *testing.T) {
	files := slices.Clone(dotenvSamples)
	pieces := []string{"A", "B=", "\nC=", "=", " ", "\t", "\u00a0", "\n", "\r\n", "\r", "#", " #", "'", `"`, `\`, "n", "export ", "${A}", "é"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var file strings.Builder
		for range random.IntN(9) {
			file.WriteString(pieces[random.IntN(len(pieces))])
		}
		files = append(files, file.String())
	}
	var want []map[string]string
	python(t, parseFiles, files, &want)
	for i, file := range files {
		if got, err := dbtenv.ParseDotenv(file); (err != nil) != (want[i] == nil) || !maps.Equal(got, want[i]) {
			t.Errorf("%q: got %q and %v, want %#v", file, got, err, want[i])
		}
	}
}

func FuzzParseDotenv(f *testing.F) {
	for _, file := range dotenvSamples {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		if _, err := dbtenv.ParseDotenv(file); err != nil {
			return
		}
		if values, err := dbtenv.ParseDotenv(file + "\nLAST=1"); err != nil || values["LAST"] != "1" {
			t.Errorf("a good file swallowed the next line: %q, %v", values, err)
		}
	})
}
