package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// mustKeepFromJobs has a job query the warehouse and then linger. The secret must be in the
// connector, which shows that the search works, and in no other container, log or stored file.
func (p *project) mustKeepFromJobs(c *client, secret string) {
	p.t.Helper()
	const lingers = `{% if execute %}{% do run_query('select 1') %}{% set mark = 'has' ~ '-queried' %}
		{% for _ in range(99999) %}{% for _ in range(99999) %}{% endfor %}{% endfor %}{% endif %} select 1`
	ctx, cancel := context.WithCancel(p.t.Context())
	var calling sync.WaitGroup
	calling.Go(func() { _, _ = c.Call(ctx, "dbt_show", args{"sql": lingers}, nil) })
	defer calling.Wait()
	defer cancel()
	harness.Eventually(p.t, "a job has queried", func() bool { return len(p.containersHolding("has-queried")) > 0 })

	holders := p.containersHolding(secret)
	if len(holders) != 1 || holders[0].hasProject {
		p.t.Errorf("want the secret in the connector alone, and it is in %+v", holders)
	}
	if strings.Contains(c.Log(), secret) || filesHold(p.State, secret) {
		p.t.Error("the secret is in the log or the state folder")
	}
}

type holder struct {
	id         string
	hasProject bool
}

// containersHolding searches the memory, environment and scratch files of each running container.
func (p *project) containersHolding(text string) (holders []holder) {
	for id, processes := range p.Processes() {
		for _, process := range processes {
			if memoryHolds(process, text) || filesHold(process+"/root/tmp", text) {
				_, err := os.Stat(process + "/root/box/work/project/dbt_project.yml")
				holders = append(holders, holder{id, err == nil})
				break
			}
		}
	}
	return holders
}

// memoryHolds searches all that a process can have written, its environment included.
func memoryHolds(process, text string) bool {
	regions, _ := os.ReadFile(process + "/maps") // it may have ended
	memory, err := os.Open(process + "/mem")
	if err != nil {
		return false
	}
	defer memory.Close()
	for line := range strings.Lines(string(regions)) {
		var from, to int64
		var mode string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &mode); err != nil || !strings.HasPrefix(mode, "rw") {
			continue
		}
		if data, _ := io.ReadAll(io.NewSectionReader(memory, from, to-from)); bytes.Contains(data, []byte(text)) {
			return true
		}
	}
	return false
}

func filesHold(dir, text string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path) // it may be gone
			found = found || bytes.Contains(data, []byte(text))
		}
		return nil
	})
	return found
}
