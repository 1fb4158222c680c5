package mcp

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dbtbox/dbtbox/runner"
)

// metrics are served without a token, so no label names a caller or a project. Nor can a caller
// choose a label's value.
type metrics struct {
	registry *prometheus.Registry
	jobs     *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	requests *prometheus.CounterVec
}

func newMetrics(load func() (running, waiting int), sessions func() int) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	gauge := func(name, help string, value func() int) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	gauge("dbtbox_jobs_running", "Jobs that hold a slot.", func() int { running, _ := load(); return running })
	gauge("dbtbox_jobs_queued", "Jobs that wait for a slot.", func() int { _, waiting := load(); return waiting })
	gauge("dbtbox_sessions", "Open MCP sessions.", sessions)
	return &metrics{
		registry: registry,
		jobs: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "dbtbox_jobs_total", Help: "Jobs that have ended, by tool, status and error code.",
		}, []string{"tool", "status", "code"}),
		seconds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dbtbox_job_duration_seconds", Help: "Time from a call to its result, the queue included.",
			Buckets: []float64{.01, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300},
		}, []string{"tool"}),
		requests: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "dbtbox_http_requests_total", Help: "Requests to /mcp, by HTTP status.",
		}, []string{"code"}),
	}
}

func (m *metrics) observe(tool string, result *runner.Result, took time.Duration) {
	code := ""
	if result.Error != nil {
		code = string(result.Error.Code)
	}
	m.jobs.WithLabelValues(tool, string(result.Status), code).Inc()
	m.seconds.WithLabelValues(tool).Observe(took.Seconds())
}

func (m *metrics) count(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerCounter(m.requests, next)
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}
