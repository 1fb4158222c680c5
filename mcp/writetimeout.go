package mcp

import (
	"net/http"
	"time"
)

// writeTimeout is how long a client may leave us waiting to send. A job waits while its progress is
// sent, so a client that stopped reading would otherwise keep the job's slot for ever.
const writeTimeout = 30 * time.Second

// withWriteTimeout bounds each write. http.Server's WriteTimeout would bound the whole job.
func withWriteTimeout(next http.Handler, timeout time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(timedWriter{w, timeout}, r)
	})
}

type timedWriter struct {
	http.ResponseWriter
	timeout time.Duration
}

func (w timedWriter) Write(p []byte) (int, error) {
	defer w.limit()()
	return w.ResponseWriter.Write(p)
}

func (w timedWriter) Flush() {
	defer w.limit()()
	_ = http.NewResponseController(w.ResponseWriter).Flush() // a failure ends the request's context
}

// limit sets the deadline, and returns what lifts it: HTTP/2 ends even an idle stream at its deadline.
func (w timedWriter) limit() (lift func()) {
	// These fail only if the connection has, which the write then reports.
	controller := http.NewResponseController(w.ResponseWriter)
	_ = controller.SetWriteDeadline(time.Now().Add(w.timeout))
	return func() { _ = controller.SetWriteDeadline(time.Time{}) }
}
