package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/cmd/dbtbox/internal/site"
	"github.com/dbtbox/dbtbox/internal/checkout"
	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/internal/targetdir"
)

func newDocsServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Serve the generated documentation site on this machine",
		Example: indent("dbtbox docs generate\ndbtbox docs serve --port 8081"),
		Args:    cobra.NoArgs,
	}
	host := cmd.Flags().String("host", "127.0.0.1", "A loopback address to listen on.")
	port := cmd.Flags().Uint16("port", 8080, "The port, or 0 for any that is free.")
	folder := cmd.Flags().String("target-path", "", "Folder of the site (default: the project's latest artifacts).")
	addDBTFlags(cmd, "serve", nil)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		a, err := newApp(cmd)
		if err != nil {
			return err
		}
		if err := a.needOneProject(); err != nil {
			return err
		}
		if ip, _ := netip.ParseAddr(*host); *host != "localhost" && !ip.IsLoopback() {
			return errors.New("--host must be a loopback address, since the site has no login; " +
				"to publish it, run `dbtbox docs generate --static` and copy static_index.html")
		}
		dir, err := filepath.Abs(cmp.Or(*folder, targetdir.Of(a.config.StateDir, checkout.Names(a.config)[0])))
		if err != nil {
			return err
		}
		s, err := site.New(hostpath.NewProjects(a.config.ProjectDirs...), dir)
		if err != nil {
			return fmt.Errorf("there is no site to serve: %w; run `dbtbox docs generate`", err)
		}
		listener, err := net.Listen("tcp", net.JoinHostPort(*host, strconv.Itoa(int(*port))))
		if err != nil {
			return fmt.Errorf("%w; choose another --port", err)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Serving the documentation at http://%s/ until Ctrl-C.\n", listener.Addr())
		return s.Serve(cmd.Context(), listener)
	}
	return cmd
}
