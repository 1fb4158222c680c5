package dbtenv

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/internal/hostpath"
)

const maxDotenv = 256 << 10 // bytes

// A dotenv is the .env file that dbt would load. Its values are for comparing, and nothing else.
type dotenv struct {
	name   string // from the project's folder, so that it tells an agent nothing of the host
	values map[string]string
}

// findDotenv reads the nearest .env at or above the project, as dbt does when it is started there.
// Its errors quote nothing of the file.
func findDotenv(cfg *config.Config, projectDir string) (dotenv, error) {
	disabled, _ := cfg.HostEnv("PYTHON_DOTENV_DISABLED")
	if slices.Contains([]string{"1", "true", "t", "yes", "y"}, strings.ToLower(disabled)) {
		return dotenv{}, nil
	}
	for name := ".env"; ; name = "../" + name {
		path := filepath.Join(projectDir, name)
		switch values, err := readDotenv(cfg, path); {
		case err == nil:
			return dotenv{name, values}, nil
		case !errors.Is(err, fs.ErrNotExist) && sameFile(path, cfg.EnvFile):
			return dotenv{}, nil // its values are the host's already
		case !errors.Is(err, fs.ErrNotExist):
			return dotenv{name: name}, err
		case path == "/.env":
			return dotenv{}, nil
		}
	}
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// readDotenv gives fs.ErrNotExist for what dbt passes over.
func readDotenv(cfg *config.Config, path string) (map[string]string, error) {
	if info, err := os.Lstat(path); err != nil || info.IsDir() { // virtual environments have that name too
		return nil, fs.ErrNotExist
	}
	var f *os.File
	classed, err := hostpath.NewProjects(cfg.ProjectDirs...).Classify(path)
	if err == nil {
		f, err = hostpath.Open(classed)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, err
	case errors.Is(err, hostpath.ErrNotRegular):
		return nil, errors.New("it is not a regular file")
	case err != nil: // which names the host's path
		return nil, errors.New("it can't be opened, or is a link that leads out of the project")
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxDotenv+1))
	if err != nil || len(data) > maxDotenv {
		return nil, fmt.Errorf("it can't be read within the limit of %d bytes", maxDotenv)
	}
	return parseDotenv(string(data))
}

// space is what Python takes for white space, less the ends of lines.
const space = `\t\v\f\x1c-\x1f\x85\pZ`

// The grammar is python-dotenv's, which dbt uses. Go's libraries for .env files have other rules
// for names, # and $, and would misjudge files that dbt reads well.
var (
	blanks       = regexp.MustCompile(`^(?:[\n` + space + `]|#.*)*`)
	export       = regexp.MustCompile(`^export[` + space + `]+`)
	dotenvKey    = regexp.MustCompile(`^(?:'([^']+)'|([^'=#\n` + space + `][^=#\n` + space + `]*))[` + space + `]*(=[` + space + `]*)?`)
	dotenvQuoted = regexp.MustCompile(`(?s)^(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")`)
	lineEnd      = regexp.MustCompile(`^[` + space + `]*(?:#.*)?(?:\n|$)`)
	afterValue   = regexp.MustCompile(`[` + space + `]+(?:#.*)?$`)

	newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	unescape = map[byte]*strings.Replacer{
		'\'': strings.NewReplacer(`\\`, `\`, `\'`, `'`),
		'"': strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`,
			`\a`, "\a", `\b`, "\b", `\f`, "\f", `\n`, "\n", `\r`, "\r", `\t`, "\t", `\v`, "\v"),
	}
)

// parseDotenv leaves each ${NAME} as it is, so that no comparison tells of another variable's value.
func parseDotenv(text string) (map[string]string, error) {
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return nil, errors.New("it is not saved as UTF-8")
	}
	text = newlines.Replace(strings.TrimPrefix(text, "\ufeff"))
	values := map[string]string{}
	for rest := text; ; {
		if rest = rest[len(blanks.FindString(rest)):]; rest == "" {
			return values, nil
		}
		next, ok := bind(values, rest)
		if !ok {
			line := 1 + strings.Count(text[:len(text)-len(rest)], "\n")
			return nil, fmt.Errorf("its line %d is not NAME=value, or has a quote that is not closed", line)
		}
		rest = next
	}
}

// bind applies the statement at the start of text to values, and returns what follows it.
func bind(values map[string]string, text string) (rest string, ok bool) {
	if text = text[len(export.FindString(text)):]; strings.HasPrefix(text, "#") {
		return text, true
	}
	m := dotenvKey.FindStringSubmatch(text)
	if m == nil {
		return "", false
	}
	name, equals, rest := m[1]+m[2], m[3], text[len(m[0]):]
	switch quoted := dotenvQuoted.FindString(rest); {
	case equals == "":
		delete(values, name)
	case quoted != "":
		values[name], rest = unescape[quoted[0]].Replace(quoted[1:len(quoted)-1]), rest[len(quoted):]
	case rest == "" || rest[0] == '\'' || rest[0] == '"' || rest[0] == '#' && equals != "=":
		values[name] = "" // an open quote is not the end of a line
	default:
		line, _, _ := strings.Cut(rest, "\n")
		values[name], rest = afterValue.ReplaceAllString(line, ""), rest[len(line):]
	}
	end := lineEnd.FindStringIndex(rest)
	if end == nil {
		return "", false
	}
	return rest[end[1]:], true
}
