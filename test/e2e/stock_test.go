package e2e

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

//go:embed testdata/stock_dbt.py
var stockScript string

// stock runs dbt as a person would, with none of dbtbox's code: the reference for dbtbox's answers.
// The commands run in order, in one container of the job image. They write to the project as dbt
// does (target, logs, the database), so give them a copy of their own.
func (p *project) stock(commands ...[]string) []outcome {
	p.t.Helper()
	results, err := os.MkdirTemp(p.root, "stock-")
	p.must(err)
	encoded, err := json.Marshal(commands)
	p.must(err)
	provider, err := testcontainers.NewDockerProvider(testcontainers.WithDefaultBridgeNetwork("host"))
	p.must(err)
	defer provider.Close()

	c, err := provider.RunContainer(p.t.Context(), testcontainers.ContainerRequest{
		Image:      image,
		Entrypoint: []string{"python", "-I", "-c", stockScript, results, string(encoded)},
		Env:        map[string]string{"HOME": p.home, "DO_NOT_TRACK": "1", "DBT_USE_COLORS": "false"},
		WaitingFor: wait.ForExit().WithExitTimeout(10 * time.Minute),
		ConfigModifier: func(c *container.Config) {
			c.User, c.WorkingDir = fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), p.dir
		},
		HostConfigModifier: func(h *container.HostConfig) {
			h.NetworkMode = "none"
			h.Mounts = []mount.Mount{{Type: mount.TypeBind, Source: p.root, Target: p.root}}
		},
	})
	if c != nil {
		defer func() { p.must(c.Terminate(context.WithoutCancel(p.t.Context()))) }()
	}
	p.must(err)

	outcomes := make([]outcome, len(commands))
	for i := range commands {
		base := filepath.Join(results, strconv.Itoa(i))
		status, err := os.ReadFile(base + ".exit")
		if err != nil {
			logs, logErr := c.Logs(p.t.Context())
			p.must(logErr)
			text, _ := io.ReadAll(logs)
			p.t.Fatalf("dbt %v did not run:\n%s", commands[i], text)
		}
		outcomes[i] = outcome{stdout: p.read(base + ".stdout"), stderr: p.read(base + ".stderr")}
		outcomes[i].exit, err = strconv.Atoi(string(status))
		p.must(err)
	}
	return outcomes
}

// mustStock is stock for commands that must all succeed. It returns their standard output.
func (p *project) mustStock(commands ...[]string) (stdout []string) {
	p.t.Helper()
	for i, out := range p.stock(commands...) {
		if out.exit != 0 {
			p.t.Fatalf("dbt %v exited with status %d:\n%s\n%s", commands[i], out.exit, out.stdout, out.stderr)
		}
		stdout = append(stdout, out.stdout)
	}
	return stdout
}
