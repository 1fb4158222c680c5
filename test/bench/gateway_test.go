package bench

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/sandbox/pgtest"
)

const thousandRows = "select n, n % 7 as kind, 'row ' || n as label from generate_series(1, 1000) as n"

// BenchmarkGateway shows what the gateway's checks add to a preview. Two servers take turns.
func BenchmarkGateway(b *testing.B) {
	db := pgtest.New(b)
	var servers [2]*server
	for i, binary := range []string{filepath.Join(repository, "bin/dbtbox"), buildUnchecked(b)} {
		c := example.checkOut(b, db)
		c.env = append(c.env, "DBTBOX_POOL_SIZE=1")
		cmd := c.command("dbtbox")
		cmd.Path = binary
		servers[i] = connect(b, cmd)
	}
	var took [2]timings
	for range 3**samples + 1 {
		for i, s := range servers {
			time.Sleep(*gap)
			took[i] = append(took[i], s.call("dbt_show", args{"sql": thousandRows, "limit": 1000}, "row 1000"))
		}
	}
	checked, unchecked := took[0][1:].median(), took[1][1:].median() // the first calls were cold
	figures.note("Postgres, a preview of 1,000 rows: checked by the gateway, only relayed", "%s, %s: %+.0f%%",
		short(checked), short(unchecked), 100*float64(checked-unchecked)/float64(unchecked))
}

// buildUnchecked builds a dbtbox whose gateway only relays, as it does for EXECUTION. No setting
// gives that, and a container has no other way to Postgres.
func buildUnchecked(b *testing.B) string {
	const open = "func (p *postgres) Open(ctx context.Context, _ Folders) (Access, error) {"
	path, dir := filepath.Join(repository, "runner/warehouse/postgres.go"), b.TempDir()
	source, err := os.ReadFile(path)
	must(b, err)
	before, after, found := strings.Cut(string(source), open)
	if !found {
		b.Fatalf("%s has no %q", path, open)
	}
	patched, overlay, binary := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "dbtbox")
	must(b, os.WriteFile(patched, []byte(before+open+"p = &postgres{login: p.login, policy: pggate.Policy{Write: true}}"+after), 0o644))
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{path: patched}})
	must(b, err)
	must(b, os.WriteFile(overlay, replacements, 0o644))

	build := exec.Command("go", "build", "-overlay", overlay, "-o", binary, "../../cmd/dbtbox")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("build dbtbox: %v\n%s", err, out)
	}
	return binary
}
