package profile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dbtbox/dbtbox/config/jinja"
)

// Review is what pinning a profile would let it reach. Each list is sorted.
// Hosts and paths read `target: key = "value"`, with templates as written. All
// of it is escaped, since an agent may have written it for a terminal to obey.
type Review struct {
	Hosts     []string `json:"hosts"`
	Paths     []string `json:"paths"`
	Variables []string `json:"variables"`
}

var (
	// These include every key from which a login makes a host, and `type`,
	// which implies some.
	reviewedHost = regexp.MustCompile(
		`(?i)^(type|server|account|account_id|authenticator|project|port)$|(host|endpoint|region|_uri|_url)$`)
	reviewedPath = regexp.MustCompile(`(?i)^(path|external_root|sslkey)$|(file|_paths?|_dir|cert)$`)
	// A URL's login and query, and the password of a connection string.
	inlineSecret = regexp.MustCompile(`(?i)(://)[^/@?#\\]*(@)|(\?).*|((?:password|pwd)=)\S*`)
)

// Review lists what all the profile's targets name. It reads no variable and no
// file.
func (p *Profile) Review() Review {
	var r Review
	eachText("", []any{p.rawTarget, p.outputs}, func(_, text string) {
		names, _ := jinja.Variables(text) // what does not parse reads no variable
		for _, name := range names {
			r.Variables = append(r.Variables, escape(name))
		}
	})
	for _, target := range p.Targets() {
		r.add(target, "", p.outputs[target])
	}
	return Review{Hosts: sortedSet(r.Hosts), Paths: sortedSet(r.Paths), Variables: sortedSet(r.Variables)}
}

// structuredKeys hold hosts or paths, so a template that builds one is shown.
var structuredKeys = keys("attach secrets settings config_options remote")

func (r *Review) add(target, key string, v any) {
	switch v := v.(type) {
	case nil:
	case []any:
		for _, item := range v {
			r.add(target, key, item)
		}
	case map[string]any:
		for k, item := range v {
			r.add(target, k, item)
		}
	default:
		text := fmt.Sprint(v)
		line := func(text string) string { return fmt.Sprintf("%s: %s = %q", escape(target), escape(key), text) }
		isPath := reviewedPath.MatchString(key) && key != "search_path" && key != "http_path"
		switch {
		case isPath && !schemePattern.MatchString(text) && !strings.Contains(text, "password="):
			if text != inMemory {
				r.Paths = append(r.Paths, line(text))
			}
		case isPath, reviewedHost.MatchString(key), structuredKeys.has(key):
			r.Hosts = append(r.Hosts, line(withoutSecrets(text)))
		}
	}
}

func withoutSecrets(text string) string {
	// In a template, or a path that turns back, the hidden part could be the one that counts.
	if strings.Contains(text, "{") || strings.Contains(text, "..") {
		return text
	}
	return inlineSecret.ReplaceAllString(text, "${1}${3}${4}…${2}")
}

func escape(s string) string {
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}
