package mcp

import (
	"context"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/config"
)

const (
	// firstStatelessVersion is the first version of the protocol that has no sessions.
	firstStatelessVersion = "2026-07-28"
	// maxInitializeBytes bounds the request that opens a session, which the session keeps.
	maxInitializeBytes = 64 << 10
)

// A tenant is one token's share of an HTTPServer. It has handlers of its own, so no other token can
// name one of its sessions.
type tenant struct {
	hash        []byte
	server      *Server
	maxSessions int
	requests    chan struct{} // holds one value for each open request

	// The SDK serves the newer versions only without sessions, and the older ones need a session
	// for a cancellation to find its call.
	stateless, stateful http.Handler
}

func newTenant(hash string, server *Server, cfg config.HTTP) *tenant {
	handler := func(stateless bool) http.Handler {
		return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server.sdk }, &sdk.StreamableHTTPOptions{
			Stateless: stateless, SessionTimeout: cfg.Idle, MaxRequestBodyBytes: int64(cfg.BodyBytes), Logger: server.log,
			// Else only a loopback Host is taken on a loopback address, which a proxy doesn't send.
			DisableLocalhostProtection: len(cfg.Origins) > 0,
		})
	}
	server.sdk.AddReceivingMiddleware(endWithRequest)
	return &tenant{
		hash: []byte(hash), server: server, maxSessions: cfg.Sessions, requests: make(chan struct{}, cfg.Requests),
		stateless: handler(true), stateful: handler(false),
	}
}

func (t *tenant) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// GET would open a stream for messages that belong to no call, and we send none.
	if r.Method != http.MethodPost && r.Method != http.MethodDelete {
		w.Header().Set("Allow", "POST, DELETE")
		http.Error(w, "only POST and DELETE are served", http.StatusMethodNotAllowed)
		return
	}
	select {
	case t.requests <- struct{}{}:
		defer func() { <-t.requests }()
	default:
		tooMany(w, "this token has too many requests open; try again shortly, or raise http.requests")
		return
	}
	switch {
	case r.Header.Get("Mcp-Protocol-Version") >= firstStatelessVersion:
		t.stateless.ServeHTTP(w, r)
	case r.Header.Get("Mcp-Session-Id") != "":
		t.stateful.ServeHTTP(w, r)
	case t.sessions() >= t.maxSessions:
		tooMany(w, "this token has too many sessions; end some, or raise http.sessions")
	default:
		r.Body = http.MaxBytesReader(w, r.Body, maxInitializeBytes)
		t.stateful.ServeHTTP(w, r)
	}
}

func tooMany(w http.ResponseWriter, message string) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, message, http.StatusTooManyRequests)
}

func (t *tenant) sessions() (n int) {
	for session := range t.server.sdk.Sessions() {
		if session.ID() != "" { // a stateless request has a session with no id while it lasts
			n++
		}
	}
	return n
}

func (t *tenant) closeSessions() {
	for session := range t.server.sdk.Sessions() {
		session.Close()
	}
}

// endWithRequest cancels a call when its HTTP request ends. No stream can be resumed, so its answer
// could reach no one. The SDK can do this only for the stateless versions.
func endWithRequest(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		if extra := req.GetExtra(); extra != nil && extra.TokenInfo != nil {
			defer context.AfterFunc(extra.TokenInfo.Extra[contextKey].(context.Context), cancel)()
		}
		return next(ctx, method, req)
	}
}
