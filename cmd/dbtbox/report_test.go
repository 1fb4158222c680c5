package main

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
)

func TestEachErrorCodeExitsAsTheManualSays(t *testing.T) {
	page, err := os.ReadFile("../../docs/tools.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, code := range fault.Codes {
		result := &runner.Result{Status: runner.Failed, Error: &fault.Error{Code: code}}
		if code == fault.Denied {
			result.Status = runner.Denied
		}
		if status := statusOf(result); !regexp.MustCompile(fmt.Sprintf("\n\\| `%s` \\|.*\\| %d \\|\n", code, status)).Match(page) {
			t.Errorf("%s exits %d, which docs/tools.md does not say", code, status)
		}
	}
}
