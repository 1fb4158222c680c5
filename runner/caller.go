package runner

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/project"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/text"
)

// OperatorName is the caller's name in the records of jobs that a person ran.
const OperatorName = "cli"

// A Caller is someone's right to run jobs. Its ceiling is set when it is made, and nothing can
// raise it: a Caller gives no way back to its Runner.
type Caller struct {
	runner   *Runner
	name     string
	ceiling  Class
	projects []*project.Project
	// ownTarget is the read_target of the caller's token.
	ownTarget string
}

// Operator returns the caller for a person at a terminal, who may run anything.
func (r *Runner) Operator() *Caller {
	return &Caller{runner: r, name: OperatorName, ceiling: Execution, projects: r.projects}
}

// Agent returns a caller that can run only READ_ONLY jobs, and that is told nothing of the host.
// If a token has that name and a read_target, the caller gets no other target.
func (r *Runner) Agent(name string) *Caller {
	c := &Caller{runner: r, name: name, ceiling: ReadOnly, projects: r.projects}
	for _, token := range r.Config.HTTP.Tokens {
		if token.Name == name {
			c.ownTarget = token.ReadTarget
		}
	}
	return c
}

// Only returns a caller like c that has only the named ones of c's projects. A name is a path, or
// the end of one.
func (c *Caller) Only(names []string) (*Caller, error) {
	narrowed := *c
	narrowed.projects = nil
	for _, name := range names {
		p, err := c.findProject(name)
		if err != nil {
			return nil, fmt.Errorf("%q does not name one of the served projects, which are %q", name, c.ProjectNames())
		}
		if !slices.Contains(narrowed.projects, p) {
			narrowed.projects = append(narrowed.projects, p)
		}
	}
	return &narrowed, nil
}

// Ceiling is the highest class that the caller can run.
func (c *Caller) Ceiling() Class { return c.ceiling }

func (c *Caller) audience() untrusted.Audience {
	if c.ceiling == Execution {
		return untrusted.Operator
	}
	return untrusted.Agent
}

// Tools lists the tools within the caller's ceiling.
func (c *Caller) Tools() []*Tool {
	return slices.DeleteFunc(slices.Clone(c.runner.Tools), func(t *Tool) bool { return !c.ceiling.permits(t.class) })
}

// findProject returns the project that a call names: by its path, or by its folder's name.
// It looks at no file, so a caller can't use it to probe the host.
func (c *Caller) findProject(dir string) (*project.Project, error) {
	var names []string
	var matches []*project.Project
	for _, p := range c.projects {
		names = append(names, filepath.Base(p.Name))
		if dir == "" || dir == "." || p.IsNamed(dir) {
			matches = append(matches, p)
		}
	}
	hint := "Served projects: " + strings.Join(names, ", ") + "."
	switch len(matches) {
	case 0:
		return nil, fault.New(fault.Denied, "project_dir %q is not a project that you are served.", text.Cut(dir, 200)).WithHint("%s", hint)
	case 1:
		return matches[0], nil
	}
	return nil, fault.New(fault.InvalidParams, "project_dir must name one project, by its folder's name or the end of its path.").WithHint("%s", hint)
}

// ProjectNames returns a project_dir for each of the caller's projects: the shortest end of its
// path that names no other.
func (c *Caller) ProjectNames() []string {
	names := make([]string, len(c.projects))
	for i, p := range c.projects {
		names[i] = p.Name
		for rest := p.Name; strings.Contains(rest, "/"); {
			rest = rest[:strings.LastIndex(rest, "/")]
			end := p.Name[len(rest)+1:]
			if found, err := c.findProject(end); err == nil && found == p {
				names[i] = end
				break
			}
		}
	}
	return names
}
