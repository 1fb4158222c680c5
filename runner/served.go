package runner

import "strings"

// ProjectNames returns a project_dir for each of the caller's projects: the shortest end of its
// path that names no other.
func (c *Caller) ProjectNames() []string {
	names := make([]string, len(c.projects))
	for i, p := range c.projects {
		names[i] = p.dir
		for rest := p.dir; strings.Contains(rest, "/"); {
			rest = rest[:strings.LastIndex(rest, "/")]
			end := p.dir[len(rest)+1:]
			if found, err := c.findProject(end); err == nil && found == p {
				names[i] = end
				break
			}
		}
	}
	return names
}
