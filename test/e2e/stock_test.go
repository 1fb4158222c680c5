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
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

//go:embed testdata/stock_dbt.py
var stockScript string

//go:embed testdata/stock_dbt2.py
var stockScript2 string

// onDBT2 reports whether the suite's image has dbt 2, as it has for part of `make test-matrix`.
var onDBT2 = strings.HasPrefix(os.Getenv("DBTBOX_IMAGE_DBT_VERSION"), "2.")

// byDBT chooses by the image's dbt, where the two differ in their words or in what a template can name.
func byDBT[T any](one, two T) T {
	if onDBT2 {
		return two
	}
	return one
}

// stock runs dbt as a person would, with none of dbtbox's code: the reference for dbtbox's answers.
// The commands run in order, in one container of the job image. They write to the project as dbt
// does (target, logs, the database), so give them a copy of their own.
func (p *project) stock(commands ...[]string) []harness.Outcome {
	p.t.Helper()
	return p.stockBy(byDBT(stockScript, stockScript2), commands...)
}

// stockBy chooses the dbt by its script. An image with dbt 2 has dbt 1 too.
func (p *project) stockBy(script string, commands ...[]string) []harness.Outcome {
	p.t.Helper()
	results, err := os.MkdirTemp(p.Root, "stock-")
	p.Must(err)
	encoded, err := json.Marshal(commands)
	p.Must(err)
	provider, err := testcontainers.NewDockerProvider(testcontainers.WithDefaultBridgeNetwork("host"))
	p.Must(err)
	defer provider.Close()

	env := map[string]string{"HOME": p.Home, "DO_NOT_TRACK": "1", "DBT_USE_COLORS": "false"}
	mounts := []mount.Mount{{Type: mount.TypeBind, Source: p.Root, Target: p.Root}}
	if onDBT2 { // with DuckDB's own driver, and not dbtbox's
		driver := harness.InRepository(".tools/libduckdb")
		env["ADBC_DRIVER_PATH"], env["DBT_DISABLE_VERSION_CHECK"], env["DBT_SEND_ANONYMOUS_USAGE_STATS"] = driver, "1", "false"
		mounts = append(mounts, mount.Mount{Type: mount.TypeBind, Source: driver, Target: driver, ReadOnly: true})
	}
	c, err := provider.RunContainer(p.t.Context(), testcontainers.ContainerRequest{
		Image:      harness.Image(p.t),
		Entrypoint: []string{"python", "-I", "-c", script, results, string(encoded)},
		Env:        env,
		WaitingFor: wait.ForExit().WithExitTimeout(10 * time.Minute),
		ConfigModifier: func(c *container.Config) {
			c.User, c.WorkingDir = fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), p.Dir
		},
		HostConfigModifier: func(h *container.HostConfig) {
			h.NetworkMode = "none"
			h.Mounts = mounts
		},
	})
	if c != nil {
		defer func() { p.Must(c.Terminate(context.WithoutCancel(p.t.Context()))) }()
	}
	p.Must(err)

	outcomes := make([]harness.Outcome, len(commands))
	for i := range commands {
		base := filepath.Join(results, strconv.Itoa(i))
		status, err := os.ReadFile(base + ".exit")
		if err != nil {
			logs, logErr := c.Logs(p.t.Context())
			p.Must(logErr)
			text, _ := io.ReadAll(logs)
			p.t.Fatalf("dbt %v did not run:\n%s", commands[i], text)
		}
		outcomes[i] = harness.Outcome{Stdout: p.Read(base + ".stdout"), Stderr: p.Read(base + ".stderr")}
		outcomes[i].Exit, err = strconv.Atoi(string(status))
		p.Must(err)
	}
	return outcomes
}

// mustStock is stock for commands that must all succeed. It returns their standard output.
func (p *project) mustStock(commands ...[]string) (stdout []string) {
	p.t.Helper()
	for i, out := range p.stock(commands...) {
		if out.Exit != 0 {
			p.t.Fatalf("dbt %v exited with status %d:\n%s\n%s", commands[i], out.Exit, out.Stdout, out.Stderr)
		}
		stdout = append(stdout, out.Stdout)
	}
	return stdout
}
