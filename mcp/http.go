package mcp

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner"
)

const (
	maxHeaderBytes = 32 << 10
	headerTimeout  = 10 * time.Second
	bodyTimeout    = time.Minute
	keepAlive      = 2 * time.Minute
	// flushGrace is how long the last answers have to reach their clients at shutdown.
	flushGrace = 2 * time.Second
)

// A Grant says whom a token's holder calls as.
type Grant struct {
	SHA256 string // see config.HashToken
	Caller *runner.Caller
}

// HTTPOptions are what an HTTPServer is made of.
type HTTPOptions struct {
	Options
	Config config.HTTP
	Grants []Grant
	// Load returns how many jobs run and how many wait, for the metrics.
	Load func() (running, waiting int)
}

// An HTTPServer serves MCP at /mcp to the holders of its tokens, and /healthz and /metrics to anyone.
type HTTPServer struct {
	server   *http.Server
	origins  []string
	tenants  []*tenant
	draining atomic.Bool
}

// NewHTTP returns a server for some tokens, whose callers must be held to READ_ONLY.
func NewHTTP(opts HTTPOptions) (*HTTPServer, error) {
	h := &HTTPServer{origins: opts.Config.Origins}
	metrics := newMetrics(opts.Load, h.sessions)
	for _, grant := range opts.Grants {
		server, err := New(grant.Caller, opts.Options)
		if err != nil {
			return nil, err
		}
		server.observe = metrics.observe
		h.tenants = append(h.tenants, newTenant(grant.SHA256, server, opts.Config))
	}

	mux := http.NewServeMux()
	authenticated := auth.RequireBearerToken(h.verify, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})
	mux.Handle("/mcp", metrics.count(h.checkOrigin(challenge(authenticated(http.HandlerFunc(serveTenant))))))
	mux.Handle("GET /metrics", metrics.handler())
	mux.HandleFunc("GET /healthz", h.health)
	h.server = &http.Server{
		Handler:           withWriteTimeout(mux, writeTimeout),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout,
		IdleTimeout:       keepAlive,
		ErrorLog:          slog.NewLogLogger(opts.Log.Handler(), slog.LevelInfo),
	}
	if cfg := opts.Config; cfg.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(cfg.TLSCert, cfg.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("http.tls_cert and http.tls_key: %w", err)
		}
		h.server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	return h, nil
}

// Serve serves until ctx ends, and then calls drain, which must end every job. Requests are still
// answered meanwhile, so that a client can cancel a call or learn why a new one is refused.
func (h *HTTPServer) Serve(ctx context.Context, listener net.Listener, drain func()) error {
	failed := make(chan error, 1)
	go func() {
		if h.server.TLSConfig != nil {
			failed <- h.server.ServeTLS(listener, "", "")
		} else {
			failed <- h.server.Serve(listener)
		}
	}()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	h.draining.Store(true)
	drain()

	flush, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushGrace)
	defer cancel()
	if h.server.Shutdown(flush) != nil {
		err = errors.Join(err, h.server.Close())
	}
	for _, t := range h.tenants {
		t.closeSessions()
	}
	return err
}

// health doesn't ask the engine: the server outlasts an engine's restart, and restarting it wouldn't help.
func (h *HTTPServer) health(w http.ResponseWriter, _ *http.Request) {
	if h.draining.Load() {
		http.Error(w, "shutting down", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (h *HTTPServer) sessions() (n int) {
	for _, t := range h.tenants {
		n += t.sessions()
	}
	return n
}

// The keys of an auth.TokenInfo's Extra, which the SDK hands on from an HTTP request to its calls.
const (
	tenantKey  = "tenant"
	contextKey = "context"
)

// verify takes the same time whichever token matches, and however nearly.
func (h *HTTPServer) verify(ctx context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
	hash := []byte(config.HashToken(token))
	var found *tenant
	for _, t := range h.tenants {
		if subtle.ConstantTimeCompare(hash, t.hash) == 1 {
			found = t
		}
	}
	if found == nil {
		return nil, auth.ErrInvalidToken
	}
	return &auth.TokenInfo{Extra: map[string]any{tenantKey: found, contextKey: ctx}}, nil
}

// challenge sets the header that a 401 must have. The SDK does so only for OAuth.
func challenge(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		next.ServeHTTP(w, r)
	})
}

func serveTenant(w http.ResponseWriter, r *http.Request) {
	w.Header().Del("WWW-Authenticate")
	auth.TokenInfoFromContext(r.Context()).Extra[tenantKey].(*tenant).ServeHTTP(w, r)
}

// checkOrigin refuses what a web page makes a browser send. That Origin and Host agree proves
// nothing by itself, since a page can point its own name at us.
func (h *HTTPServer) checkOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := strings.ToLower(r.Header.Get("Origin"))
		u, err := url.Parse(origin)
		own := err == nil && u.Host == r.Host && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
		if origin != "" && !own && !slices.Contains(h.origins, origin) {
			http.Error(w, "this Origin is not in http.origins", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
