// Package site serves dbt's documentation site to a browser on this machine. A job made its files,
// so the page is kept from loading or fetching anything from elsewhere.
package site

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/internal/targetdir"
)

const policy = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; connect-src 'self'; form-action 'none'; frame-ancestors 'none'"

// pages are all that the site needs, besides its pictures. Other artifacts can hold the values of vars.
var pages = []string{"/index.html", "/manifest.json", "/catalog.json"}

// A Site is an http.Handler. It reads each file as it is asked for.
type Site struct {
	projects hostpath.Projects
	dir      string
}

// New fails unless the folder has a whole site.
func New(projects hostpath.Projects, dir string) (*Site, error) {
	s := &Site{projects, dir}
	for _, name := range pages {
		file, err := s.open(name)
		if err != nil {
			return nil, err
		}
		file.Close()
	}
	return s, nil
}

func (s *Site) open(name string) (*os.File, error) {
	classed, err := s.projects.Classify(filepath.Join(s.dir, name))
	if err != nil {
		return nil, err
	}
	return hostpath.Open(classed)
}

// Serve returns once ctx has ended.
func (s *Site) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Another site could otherwise point a name of its own at this machine, and read the manifest.
	host := (&url.URL{Host: r.Host}).Hostname()
	if ip, _ := netip.ParseAddr(host); host != "localhost" && !ip.IsLoopback() {
		http.Error(w, "Use the address that dbtbox printed.", http.StatusForbidden)
		return
	}
	name := path.Clean("/" + r.URL.Path)
	if name == "/" {
		name = pages[0]
	}
	if !slices.Contains(pages, name) && !slices.Contains(targetdir.AssetTypes, strings.ToLower(path.Ext(name))) {
		http.NotFound(w, r)
		return
	}
	file, err := s.open(name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	http.ServeContent(w, r, name, time.Time{}, file)
}
