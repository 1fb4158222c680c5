package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/text"
)

func newTrustCommand() *cobra.Command {
	var yes, revoke bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Review and pin a profiles.yml that is inside the project",
		Long: `An agent can edit a profiles.yml inside the project, so dbtbox lets it name only a DuckDB
file there. This shows the hosts, paths and variables that the profile names, and then pins
it as it is. Any edit of the file unpins it.`,
		Example: indent("dbtbox trust\ndbtbox trust --revoke"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return trust(cmd, yes, revoke) },
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Pin without asking.")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "Remove the pin.")
	cmd.MarkFlagsMutuallyExclusive("yes", "revoke")
	return cmd
}

// A trustReport is what `dbtbox trust --format json` prints.
type trustReport struct {
	Profile string `json:"profile"`
	Path    string `json:"path"`
	profile.Review
	Trusted bool `json:"trusted"`
}

func trust(cmd *cobra.Command, yes, revoke bool) error {
	cfg, err := config.Load(cmd.Root().PersistentFlags())
	if err != nil {
		return err
	}
	if len(cfg.ProjectDirs) > 1 {
		return errors.New("several projects are configured, and a pin is for one: name it with --project-dir")
	}
	prof, err := runner.LoadProfile(cfg, cfg.ProjectDirs[0])
	if err != nil {
		return err
	}
	report := trustReport{Profile: prof.Name, Path: prof.Path, Review: prof.Review(), Trusted: true}
	out := cmd.OutOrStdout()
	if cfg.Format == "json" {
		out = cmd.ErrOrStderr()
	}

	pins := profile.OpenPins(cfg.StateDir)
	outcome := "is pinned. Any edit of the file unpins it."
	switch {
	case !prof.InProject:
		outcome = "is outside the project, so it is trusted with no pin."
	case revoke:
		outcome, report.Trusted, err = "is no longer pinned.", false, pins.Unpin(prof)
	default:
		report.show(out)
		if !yes && !prof.Pinned && !confirm(cmd, "Trust it?") {
			return errors.New("the profile was not pinned; to pin it without being asked, give --yes")
		}
		err = pins.Pin(prof)
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(out, text.OneLine(fmt.Sprintf("The %v %s", prof, outcome)))
	if cfg.Format == "json" {
		return printJSON(cmd.OutOrStdout(), report)
	}
	return nil
}

func (r trustReport) show(out io.Writer) {
	var w text.Writer
	w.Linef("The profile %q lets dbtbox use:", r.Profile)
	for _, section := range []struct {
		title string
		items []string
	}{{"Hosts", r.Hosts}, {"Paths", r.Paths}, {"Variables, whose values it may send to those hosts", r.Variables}} {
		if len(section.items) == 0 {
			section.items = []string{"none"}
		}
		w.Linef("%s:\n%s", section.title, indent(strings.Join(section.items, "\n")))
	}
	fmt.Fprint(out, w.String())
}

// confirm asks a question, to which anything but yes is no.
func confirm(cmd *cobra.Command, question string) bool {
	fmt.Fprint(cmd.ErrOrStderr(), question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-cmd.Context().Done():
		return false
	}
}
