package doctor

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/sandbox/docker"
)

// The snap's README says that a container with no-new-privileges fails to start.
const snapFix = "Docker's snap can't start a container that has no-new-privileges, as every job does. " +
	"Install Docker from its apt repository, or Podman, in the snap's place."

// On cgroup v2, Podman hands a limit to the runtime unchecked, and that fails without the controller.
const delegateFix = "The engine lacks a cgroup controller for a job's limits. If it is rootless, put the lines `[Service]` and " +
	"`Delegate=cpu cpuset io memory pids` in /etc/systemd/system/user@.service.d/delegate.conf, " +
	"run `sudo systemctl daemon-reload`, and log in again."

// missingController matches what crun and runc say then.
var missingController = regexp.MustCompile("controller `\\w+` is not available|\\b(cpu\\.(max|weight)|(memory|pids)\\.max)\\b")

// startFix says what to do about a container that did not start.
func startFix(engine docker.Description, cause string) string {
	switch {
	case missingController.MatchString(cause):
		return delegateFix
	case engine.Snap:
		return snapFix
	}
	return "See that the engine can run a container with this runtime, and that it can mount state_dir."
}

// labelFix says how to let containers read what jobs mount. dbtbox does not switch SELinux off for
// them, and does not relabel the operator's files unasked.
func labelFix(cfg *config.Config) string {
	folders := slices.Concat([]string{cfg.StateDir}, cfg.DataDirs)
	for i, folder := range folders {
		folders[i] = "'" + strings.ReplaceAll(folder, "'", `'\''`) + "'"
	}
	return "SELinux lets a container use only files that are labelled for it. Run `chcon -R -t container_file_t " +
		strings.Join(folders, " ") + "`, and the same on any folder that holds a DuckDB database or a job's output."
}
