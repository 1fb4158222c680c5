package snapshot

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dbtbox/dbtbox/config/jinja"
)

// maxYAML bounds the files that are parsed on the host.
const maxYAML = 4 << 20

// Project is what dbtbox needs from dbt_project.yml, rendered, cleaned and with
// dbt's defaults filled in. The paths are the project's own claims and may lead
// anywhere: check filepath.IsLocal before using one on the host.
type Project struct {
	Name, Profile                     string
	PackagesPath, TargetPath, LogPath string

	ModelPaths, MacroPaths, TestPaths, SeedPaths []string
	SnapshotPaths, AnalysisPaths, FunctionPaths  []string
	DocsPaths, AssetPaths, OSIPaths              []string

	// CleanTargets is nil if they can't be read.
	CleanTargets []string
}

// resources maps each folder that dbt searches to the types it reads there,
// following get_file_types_for_project in dbt/parser/read_files.py.
func (p Project) resources() map[string]kinds {
	dirs := map[string]kinds{}
	add := func(paths []string, k kinds) {
		for _, dir := range paths {
			dirs[dir] |= k
		}
	}
	add(p.ModelPaths, kindYAML|kindSQL|kindPython)
	add(p.FunctionPaths, kindYAML|kindSQL|kindPython|kindJavaScript)
	add(p.SeedPaths, kindYAML|kindCSV)
	add(slices.Concat(p.MacroPaths, p.TestPaths, p.SnapshotPaths, p.AnalysisPaths), kindYAML|kindSQL)
	add(p.DocsPaths, kindMarkdown)
	add(p.AssetPaths, kindAsset)
	add(p.OSIPaths, kindOSI)
	for _, dir := range p.TestPaths {
		dirs[path.Join(dir, "fixtures")] |= kindCSV
	}
	return dirs
}

var yamlLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// parseProject reads the dbt_project.yml in b, which errors call name.
func parseProject(name string, b *blob, env func(string) (string, bool)) (Project, error) {
	doc, err := b.yaml()
	if err != nil {
		if fault := misencoded(name, b); fault != nil {
			return Project{}, fault
		}
		fault := &ProjectError{File: name, Err: cause(err)}
		if m := yamlLine.FindStringSubmatch(err.Error()); m != nil {
			line, _ := strconv.Atoi(m[1]) // the parser gives no number for line 1
			fault.Line, fault.Err = max(line, 1), errors.New("not valid YAML: "+err.Error()[len(m[0]):])
		}
		return Project{}, fault
	}
	if doc.Kind != yaml.MappingNode {
		return Project{}, &ProjectError{File: name, Line: max(doc.Line, 1), Err: errors.New("it must hold settings, such as `name: my_project`")}
	}

	s := settings{file: name, doc: doc, env: env}
	p := Project{
		Name:          s.text("name", ""),
		Profile:       s.text("profile", ""),
		PackagesPath:  path.Clean(s.text("packages-install-path", "dbt_packages")),
		ModelPaths:    s.paths("model-paths", s.paths("source-paths", "models")...),
		SeedPaths:     s.paths("seed-paths", s.paths("data-paths", "seeds")...),
		MacroPaths:    s.paths("macro-paths", "macros"),
		TestPaths:     s.paths("test-paths", "tests"),
		SnapshotPaths: s.paths("snapshot-paths", "snapshots"),
		AnalysisPaths: s.paths("analysis-paths", "analyses"),
		FunctionPaths: s.paths("function-paths", "functions"),
		OSIPaths:      s.paths("osi-paths", "osi", "OSI"),
		AssetPaths:    s.paths("asset-paths"),
	}
	p.DocsPaths = s.paths("docs-paths", slices.Concat(p.ModelPaths, p.SeedPaths, p.SnapshotPaths,
		p.AnalysisPaths, p.MacroPaths, p.TestPaths, p.FunctionPaths)...)
	if s.err != nil {
		return Project{}, s.err
	}
	// No job reads dbt's output, so Jinja that only dbt can render is no fault here.
	p.TargetPath = path.Clean(s.text("target-path", "target"))
	p.LogPath = path.Clean(s.text("log-path", "logs"))
	s.err = nil
	if targets := s.paths("clean-targets", p.TargetPath); s.err == nil {
		p.CleanTargets = targets
	}
	return p, nil
}

// settings reads top-level keys and remembers the first fault.
type settings struct {
	file string
	doc  *yaml.Node
	env  func(string) (string, bool)
	err  error
}

func (s *settings) fail(key string, at *yaml.Node, err error) {
	if s.err == nil {
		s.err = &ProjectError{File: s.file, Line: at.Line, Err: fmt.Errorf("`%s`: %w", key, err)}
	}
}

func (s *settings) text(key, fallback string) string {
	node := lookup(s.doc, key)
	if node == nil {
		return fallback
	}
	text, err := render(node, s.env)
	if err != nil {
		s.fail(key, node, err)
		return fallback
	}
	return text
}

func (s *settings) paths(key string, fallback ...string) []string {
	node := lookup(s.doc, key)
	if node == nil {
		return fallback
	}
	if node.Kind != yaml.SequenceNode {
		s.fail(key, node, errors.New(`it must be a list, such as ["models"]`))
		return nil
	}
	paths := make([]string, len(node.Content))
	for i, item := range node.Content {
		text, err := render(unalias(item), s.env)
		if err != nil {
			s.fail(key, item, err)
		}
		paths[i] = path.Clean(text)
	}
	return paths
}

func render(node *yaml.Node, env func(string) (string, bool)) (string, error) {
	if node.Kind != yaml.ScalarNode {
		return "", errors.New("it must be text; put quotes around Jinja")
	}
	if !strings.Contains(node.Value, "{") {
		return node.Value, nil
	}
	value, err := jinja.Render(node.Value, env)
	return fmt.Sprint(value), err
}

// parseYAML stops at nodes, which expands no alias and, like dbt, lets a key repeat.
func parseYAML(b *blob) (*yaml.Node, error) {
	if b.size > maxYAML {
		return nil, fmt.Errorf("it is larger than %d MiB", maxYAML>>20)
	}
	text, err := os.ReadFile(b.path)
	if err != nil {
		return nil, err
	}
	var doc yaml.Node
	if err := yaml.Unmarshal(text, &doc); err != nil {
		return nil, err
	}
	if len(doc.Content) == 0 {
		return &doc, nil
	}
	return doc.Content[0], nil
}

// lookup returns the last value given for key, or nil if it is unset or null.
func lookup(mapping *yaml.Node, key string) *yaml.Node {
	mapping = unalias(mapping)
	if mapping.Kind != yaml.MappingNode {
		return nil
	}
	for i := len(mapping.Content) - 2; i >= 0; i -= 2 {
		if mapping.Content[i].Value != key {
			continue
		}
		if value := unalias(mapping.Content[i+1]); value.Tag != "!!null" {
			return value
		}
		break
	}
	return nil
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
