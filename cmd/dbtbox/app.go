package main

import (
	"errors"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/tools"
	"github.com/dbtbox/dbtbox/sandbox/docker"
)

// An app is what every command is wired from.
type app struct {
	config *config.Config
	log    *slog.Logger
	engine *docker.Engine
}

func newApp(cmd *cobra.Command) (*app, error) {
	flags := cmd.Root().PersistentFlags()
	if level := flags.Lookup("log-level").Value; strings.EqualFold(level.String(), "none") { // dbt has this level too
		_ = level.Set("error") // any text will do
	}
	cfg, err := config.Load(flags)
	if err != nil {
		return nil, err
	}
	engine, err := docker.Connect(cfg.Engine.Host)
	if err != nil {
		return nil, err
	}
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: cfg.LogLevel}))
	return &app{config: cfg, log: log, engine: engine}, nil
}

func (a *app) needOneProject() error {
	if len(a.config.ProjectDirs) > 1 {
		return errors.New("several projects are configured, and this command works on one: name it with --project-dir")
	}
	return nil
}

// withRunner calls use with a runner, and returns once the runner has cleaned up.
func (a *app) withRunner(serving bool, use func(*runner.Runner) error) error {
	engine, err := jobEngine(a.config.Engine, a.engine)
	if err != nil {
		return err
	}
	return a.withRunnerOn(engine, serving, use)
}

func (a *app) withRunnerOn(engine runner.Engine, serving bool, use func(*runner.Runner) error) error {
	r, err := runner.New(runner.Options{Config: a.config, Engine: engine, Tools: tools.All(), Log: a.log, Serving: serving})
	if err != nil {
		return err
	}
	defer func() {
		if err := r.Close(); err != nil {
			a.log.Warn("clean-up is left for the next start", "cause", err)
		}
	}()
	return use(r)
}
