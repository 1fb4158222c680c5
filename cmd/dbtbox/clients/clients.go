// Package clients writes the configuration with which each MCP client starts a stdio server.
// It reads and changes no file, and knows nothing of dbtbox's settings.
package clients

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dbtbox/dbtbox/runner/text"
)

// serverName is what a client calls the server.
const serverName = "dbtbox"

// A Server is a command for a client to start.
type Server struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env,omitempty"`
}

// An Entry is one client's configuration.
type Entry struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	How   string `json:"how"`  // what to do with Text
	Text  string `json:"text"` // a shell command, or JSON
}

// Each goes in the user's own configuration. One in the project would let an agent choose the command.
var known = []struct {
	name, title, how string
	write            func(Server) string
}{
	{"claude-code", "Claude Code", "run this in the folder where you start claude.", claudeCode},
	{"claude-desktop", "Claude Desktop", "merge this into claude_desktop_config.json (Settings > Developer > Edit Config), and restart it.", claudeDesktop},
	{"cursor", "Cursor", "merge this into ~/.cursor/mcp.json.", cursor},
	{"vscode", "VS Code", "run this, which adds the server to your user profile.", vsCode},
}

// Names lists the clients.
func Names() (names []string) {
	for _, client := range known {
		names = append(names, client.name)
	}
	return names
}

// Entries returns the configuration of the named clients, or of all if none is named.
func Entries(s Server, names ...string) ([]Entry, error) {
	for _, word := range slices.Concat([]string{s.Command}, s.Args, slices.Collect(maps.Values(s.Env))) {
		// Clients expand ${...} in their configuration, and have no escape for it.
		if strings.Contains(word, "${") || text.OneLine(word) != word || !utf8.ValidString(word) {
			return nil, fmt.Errorf("%q can't go in a client's configuration, since it has ${ or a character that is not text: rename it", word)
		}
	}
	var entries []Entry
	for _, client := range known {
		if len(names) == 0 || slices.Contains(names, client.name) {
			entries = append(entries, Entry{Name: client.name, Title: client.title, How: client.how, Text: client.write(s)})
		}
	}
	return entries, nil
}

func claudeCode(s Server) string {
	words := []string{"claude", "mcp", "add"}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		words = append(words, "--env", name+"="+s.Env[name])
	}
	// --env takes every word up to the next option, so the name can't follow it.
	return shell(slices.Concat(words, []string{"--transport", "stdio", serverName, "--", s.Command}, s.Args)...)
}

func claudeDesktop(s Server) string { return mcpServers(s) }

func cursor(s Server) string { return mcpServers(typed{Type: "stdio", Server: s}) }

func vsCode(s Server) string {
	return shell("code", "--add-mcp", encode(typed{Name: serverName, Type: "stdio", Server: s}, ""))
}

type typed struct {
	Name string `json:"name,omitempty"`
	Type string `json:"type"`
	Server
}

func mcpServers(server any) string {
	return encode(map[string]any{"mcpServers": map[string]any{serverName: server}}, "  ")
}

func encode(v any, indent string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(v) // it holds only strings
	return strings.TrimSpace(out.String())
}

var bareWord = regexp.MustCompile(`^[\w./:@-][\w./:@=-]*$`)

// shell returns the command line that a POSIX shell splits into these words.
func shell(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !bareWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
