package kube

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/internal/remote"
	"github.com/dbtbox/dbtbox/sandbox"
)

// A test cluster has no webhook, so this one stands in for it.
func TestAPodThatAdmissionChangedIsDeletedUnused(t *testing.T) {
	var deleted, entered atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case strings.HasSuffix(r.URL.Path, "/exec"):
			entered.Store(true)
		case r.Method == http.MethodDelete:
			deleted.Store(strings.HasPrefix(r.URL.Path, "/api/v1/namespaces/jobs/pods/dbtbox-"))
		case r.Method == http.MethodPost:
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "job"}, {"name": "keeper"}, {"name": "proxy"}]}}`)
		}
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "config")
	const text = "{current-context: c, contexts: [{name: c, context: {cluster: c, namespace: jobs}}], clusters: [{name: c, cluster: {server: %q}}]}"
	if err := os.WriteFile(kubeconfig, fmt.Appendf(nil, "\ufeff# saved on Windows\r\n"+text+"\r\n", server.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", kubeconfig)
	engine, err := Connect(Options{ScheduleTimeout: time.Second})
	if err != nil {
		t.Fatal(err)
	}

	_, err = engine.Start(t.Context(), sandbox.Spec{})
	if reason, ok := errors.AsType[*remote.Error](err); !ok || !strings.Contains(reason.Message, "another container") || !deleted.Load() || entered.Load() {
		t.Errorf("got %v; deleted %v, entered %v", err, deleted.Load(), entered.Load())
	}
}
