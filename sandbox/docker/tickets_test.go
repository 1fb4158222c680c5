package docker

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"

	"github.com/dbtbox/dbtbox/internal/enginekit"
	"github.com/dbtbox/dbtbox/sandbox"
)

func TestASweepRemovesWhatAnOutageLeftOfALiveOwnerAndNothingInUse(t *testing.T) {
	created, removed := make(chan map[string]string, 1), make(chan string, 3)
	var wanted string
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/containers/create"):
			var config container.Config
			_ = json.NewDecoder(r.Body).Decode(&config)
			created <- config.Labels
			panic(http.ErrAbortHandler) // the container exists, and its id never arrives
		case strings.HasSuffix(r.URL.Path, "/containers/json"):
			_ = json.NewEncoder(w).Encode([]container.Summary{
				{ID: "stranded", Labels: <-created},
				{ID: "in-use", Labels: map[string]string{enginekit.TicketLabel: wanted}},
				{ID: "of-another-process", Labels: map[string]string{enginekit.TicketLabel: "theirs"}},
			})
		case r.Method == http.MethodDelete:
			removed <- path.Base(r.URL.Path)
		}
	}))
	engine, err := Connect("tcp://" + server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	wanted = engine.tickets.Issue()
	server.Start()
	defer server.Close()

	if _, err := engine.Start(t.Context(), sandbox.Spec{}); err == nil {
		t.Fatal("the start succeeded")
	}
	if err := engine.Sweep(t.Context(), "realm", func(string) bool { return true }); err != nil {
		t.Fatal(err)
	}
	if n := len(removed); n != 1 || <-removed != "stranded" {
		t.Errorf("%d containers were removed; want only the stranded one", n)
	}
}
