// Apicheck fails if the module in the working directory breaks the released Go API, or adds to it.
// `make lint-api` runs it.
//
// Usage:
//
//	apicheck APIDIFF RELEASED_SOURCE
package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: apicheck APIDIFF RELEASED_SOURCE")
		os.Exit(2)
	}
	if err := check(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func check(apidiff, releasedDir string) error {
	released, err := surfaceOf(releasedDir)
	if err != nil {
		return err
	}
	today, err := surfaceOf(".")
	if err != nil {
		return err
	}
	report, err := incompatible(apidiff, releasedDir)
	if err != nil {
		return err
	}
	if problems := slices.Concat(breaks(report, released), growth(released, today)); len(problems) > 0 {
		return fmt.Errorf("the public Go API is not the released one:\n  %s\n"+
			"Keep each released name as it is, where it is. Put new code in an internal package, or leave it unexported",
			strings.Join(problems, "\n  "))
	}
	return nil
}

// incompatible returns apidiff's report, which has a line for each incompatible change.
func incompatible(apidiff, releasedDir string) (string, error) {
	module, err := output(".", "go", "list", "-m")
	if err != nil {
		return "", err
	}
	module = strings.TrimSpace(module)
	scratch, err := os.MkdirTemp("", "apicheck")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	released := filepath.Join(scratch, "released")
	if _, err := output(releasedDir, apidiff, "-m", "-w", released, module); err != nil {
		return "", err
	}
	return output(".", apidiff, "-m", "-incompatible", released, module)
}

// breaks returns the changes in apidiff's report, but for the removal of a package that offered nothing.
func breaks(report string, released surface) (problems []string) {
	for line := range strings.Lines(report) {
		change := strings.TrimSpace(strings.TrimPrefix(line, "- "))
		path, removed := strings.CutSuffix(strings.TrimPrefix(change, "package "), ": removed")
		if removed && strings.HasPrefix(change, "package ") && len(released[path].names) == 0 {
			continue
		}
		problems = append(problems, change)
	}
	return problems
}

// growth returns what another module can use today, and could not in the release.
func growth(released, today surface) (problems []string) {
	for _, path := range slices.Sorted(maps.Keys(today)) {
		now := today[path]
		before, existed := released[path]
		if !existed && !now.auxiliary {
			problems = append(problems, "package "+path+": added")
			continue
		}
		for _, name := range now.names {
			if !slices.Contains(before.names, name) {
				problems = append(problems, path+"."+name+": added")
			}
		}
	}
	return problems
}

// output runs a program in dir, and returns what it printed.
func output(dir, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v, in %s: %w\n%s", cmd, dir, err, &stderr)
	}
	return string(out), nil
}
