package main

import (
	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/internal/kube"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/sandbox/docker"
)

// jobEngine returns the engine that runs jobs. Images are built by Docker, whichever that is.
func jobEngine(settings config.Engine, local *docker.Engine) (runner.Engine, error) {
	if settings.Kind != "kubernetes" {
		return local, nil
	}
	return kube.Connect(kube.Options{
		Namespace: settings.Namespace, ServiceAccount: settings.ServiceAccount, ScheduleTimeout: settings.ScheduleTimeout,
		RequestCPUs: settings.RequestCPUs, RequestMemory: int64(settings.RequestMemory),
	})
}
