package clients

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var awkward = Server{
	Command: "/opt/my tools/dbtbox",
	Args:    []string{"serve", "--project-dir", `/home/o'neil/"café" & $(echo x) \n;*`, "--target", "", "~", "`echo y`"},
	Env:     map[string]string{"DOCKER_HOST": "unix:///a b/it's.sock"},
}

func textOf(t *testing.T, client string) string {
	t.Helper()
	entries, err := Entries(awkward, client)
	if err != nil || len(entries) != 1 {
		t.Fatalf("got %v, %v", entries, err)
	}
	return entries[0].Text
}

// words returns what a real shell makes of a command line.
func words(t *testing.T, line string) []string {
	t.Helper()
	out, err := exec.Command("sh", "-c", `printf '%s\n' `+line).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
}

func TestClaudeCodeGetsEachWordAsItIs(t *testing.T) {
	want := append([]string{
		"claude", "mcp", "add", "--env", "DOCKER_HOST=unix:///a b/it's.sock", "--transport", "stdio", "dbtbox", "--", awkward.Command,
	}, awkward.Args...)
	if diff := cmp.Diff(want, words(t, textOf(t, "claude-code"))); diff != "" {
		t.Error(diff)
	}
}

func TestVSCodeGetsOneWordOfJSON(t *testing.T) {
	line := words(t, textOf(t, "vscode"))
	if len(line) != 3 || line[0] != "code" || line[1] != "--add-mcp" {
		t.Fatalf("got %q", line)
	}
	var got typed
	if err := json.Unmarshal([]byte(line[2]), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(typed{Name: "dbtbox", Type: "stdio", Server: awkward}, got); diff != "" {
		t.Error(diff)
	}
}

func TestConfigurationFilesHaveTheClientsKeys(t *testing.T) {
	const rest = `"command":"/bin/dbtbox","args":["serve","a \"b\""],"env":{"A":"b"}}}}`
	server := Server{Command: "/bin/dbtbox", Args: []string{"serve", `a "b"`}, Env: map[string]string{"A": "b"}}
	for client, want := range map[string]string{
		"claude-desktop": `{"mcpServers":{"dbtbox":{` + rest,
		"cursor":         `{"mcpServers":{"dbtbox":{"type":"stdio",` + rest,
	} {
		entries, err := Entries(server, client)
		if err != nil {
			t.Fatal(err)
		}
		if got := encode(json.RawMessage(entries[0].Text), ""); got != want {
			t.Errorf("%s: got %s, want %s", client, got, want)
		}
	}
}

func TestWhatAClientOrATerminalWouldObeyIsRefused(t *testing.T) {
	for _, word := range []string{"/a/${HOME}", "/a/${command:x}", "/a\nb", "/a\x1b[2J", "/a\xff"} {
		for _, s := range []Server{{Command: word}, {Args: []string{word}}, {Env: map[string]string{"A": word}}} {
			if _, err := Entries(s); err == nil {
				t.Errorf("%+q was accepted", s)
			}
		}
	}
}
