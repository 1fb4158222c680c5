// Package runresults reads dbt's run_results.json. A job or an agent may have written the file, so
// it is bounded and all of its text is untrusted.
package runresults

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

const (
	// File is the file's name in a target folder.
	File = "run_results.json"

	maxBytes = 64 << 20
	maxNodes = 100_000
	maxName  = 2000
)

// A Run is what one of dbt's commands left.
type Run struct {
	Metadata struct {
		Generated time.Time `json:"generated_at"`
	} `json:"metadata"`
	Elapsed float64 `json:"elapsed_time"`
	Args    Args    `json:"args"`
	Results results `json:"results"`
}

// Args are a run's options. Target and Profile are empty if it used the defaults.
type Args struct {
	Which   string          `json:"which"` // the last word of the command
	Target  string          `json:"target"`
	Profile string          `json:"profile"`
	Defer   bool            `json:"defer"`
	Vars    json.RawMessage `json:"vars"`
}

// A Node is one node's result.
type Node struct {
	UniqueID string  `json:"unique_id"`
	Status   string  `json:"status"`
	Message  string  `json:"message"`
	Failures *int64  `json:"failures"`
	Seconds  float64 `json:"execution_time"`
}

// results are counted as they are read, since a small file can hold millions of empty ones.
type results []Node

var word = regexp.MustCompile(`^[a-z][a-z -]{0,30}$`)

// Read reads the file in a folder. No link leads it out of a project.
func Read(projects hostpath.Projects, dir string) (*Run, error) {
	path, err := projects.Classify(filepath.Join(dir, File))
	if err != nil {
		return nil, err
	}
	file, err := hostpath.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() > maxBytes {
		return nil, cmp.Or(err, fmt.Errorf("it is larger than %d MiB", maxBytes>>20))
	}
	return decode(io.LimitReader(file, maxBytes))
}

// InProject reads the file in a project's target folder, which is that project's own claim. It
// returns nil if there is none.
func InProject(project, targetPath string) (*Run, error) {
	if targetPath = cmp.Or(targetPath, "target"); !filepath.IsLocal(targetPath) {
		return nil, nil
	}
	run, err := Read(hostpath.NewProjects(project), filepath.Join(project, targetPath))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("plain dbt's %s can't be read: %w", File, err)
	}
	return run, nil
}

func decode(r io.Reader) (*Run, error) {
	var run Run
	err := json.NewDecoder(r).Decode(&run)
	if errors.Is(err, errTooMany) {
		return nil, err
	}
	// The cause is left out, since it would quote the file.
	if year := run.Metadata.Generated.Year(); err != nil || year < 2000 || len(run.Args.Target) > maxName || !word.MatchString(run.Args.Which) ||
		slices.ContainsFunc(run.Results, func(n Node) bool { return !word.MatchString(n.Status) || len(n.UniqueID) > maxName }) {
		return nil, errors.New("it is not whole, or not one that dbt wrote")
	}
	return &run, nil
}

var errTooMany = fmt.Errorf("it has more than %d results", maxNodes)

func (r *results) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, err := decoder.Token(); open != json.Delim('[') {
		return cmp.Or(err, errors.New("not a list"))
	}
	for decoder.More() {
		var node Node
		if err := decoder.Decode(&node); err != nil {
			return err
		}
		if *r = append(*r, node); len(*r) > maxNodes {
			return errTooMany
		}
	}
	return nil
}

// Command returns dbtbox's name for the command that made the run.
func (r *Run) Command() string {
	if r.Args.Which == "generate" {
		return "docs"
	}
	return r.Args.Which
}

// Started returns when the first node could begin.
func (r *Run) Started() time.Time {
	const year = 365 * 24 * 60 * 60
	return r.Metadata.Generated.Add(-time.Duration(math.Min(math.Max(r.Elapsed, 0), year) * float64(time.Second)))
}

// Severity orders dbt's statuses of a node. It is higher for a worse one, and negative if all is well.
func Severity(status string) int {
	return slices.Index([]string{"warn", "skipped", "partial success", "fail", "runtime error", "error"}, status)
}

// Names returns the ids of the run's nodes, one to a line.
func (r *Run) Names() string {
	var all strings.Builder
	for _, node := range r.Results {
		all.WriteString(node.UniqueID + "\n")
	}
	return all.String()
}

// VarValues returns the text of each scalar in the run's vars that is not a key, up to a thousand.
func (r *Run) VarValues() []string {
	const most = 1000
	var values []string
	decoder := json.NewDecoder(bytes.NewReader(r.Args.Vars))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil && len(values) < most; token, err = decoder.Token() {
		next := bytes.TrimSpace(r.Args.Vars[decoder.InputOffset():])
		if _, isDelim := token.(json.Delim); !isDelim && !bytes.HasPrefix(next, []byte(":")) {
			values = append(values, fmt.Sprint(token))
		}
	}
	return values
}
