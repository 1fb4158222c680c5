package bench

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

var (
	samples     = flag.Int("samples", 10, "timed calls of dbtbox in each case")
	slowSamples = flag.Int("slow-samples", 5, "timed calls of a peer in each case")
	gap         = flag.Duration("gap", 3*time.Second, "the pause before each paced call")
	released    = flag.String("released", "", "the released dbtbox, for BenchmarkReleased")
	outDir      = flag.String("out", "", "a folder for the report and its chart")
)

func TestMain(m *testing.M) {
	status := harness.Run(m)
	if err := figures.write(os.Stdout, *outDir); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		status = 1
	}
	os.Exit(status)
}
