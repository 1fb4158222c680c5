package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

var (
	samples     = flag.Int("samples", 10, "timed calls of dbtbox, and of dbt-core-mcp, in each case")
	slowSamples = flag.Int("slow-samples", 3, "timed calls in each case that starts dbt afresh")
	gap         = flag.Duration("gap", 3*time.Second, "the pause before each paced call")
	outDir      = flag.String("out", "", "a folder for the report and its chart")
)

// repository is the top of the checkout.
var repository, _ = filepath.Abs("../..")

func TestMain(m *testing.M) {
	status := m.Run()
	if err := figures.write(os.Stdout, *outDir); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		status = 1
	}
	os.Exit(status)
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
