package e2e

import (
	"os"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

func TestMain(m *testing.M) {
	// The image of testcontainers' reaper can't always be pulled, and our containers end by themselves.
	if err := os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true"); err != nil {
		panic(err)
	}
	os.Exit(harness.Run(m))
}
