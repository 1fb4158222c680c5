package profile

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	// Keys that mean the same harmless thing in every adapter. The last few
	// choose among fixed words, where a placeholder would not validate.
	unknownPublic = keys("user username catalog dbname project dataset port method driver http_scheme")

	hostPathKey       = regexp.MustCompile(`(?i)(file|_path|_dir|cert|keytab)$`)
	methodKey         = regexp.MustCompile(`(?i)method|^auth`)
	interactiveMethod = regexp.MustCompile(`(?i)browser|interactive|console|device|sso|kerberos|gssapi|^(oauth|cli|auto|msi)$`)
)

// unknownWarehouse describes an adapter from its entry alone. Any value might
// be a secret, so Public gets the keys but, bar a few, not their values.
func unknownWarehouse(e *entry) warehouse {
	w := warehouse{public: unknownPublic, placeholders: map[string]any{}, login: unknownLogin}
	for _, key := range sortedKeys(e.values) {
		if !plainName.MatchString(key) || commonKeys.has(key) {
			continue
		}
		w.private = append(w.private, key)
		switch v := e.valueOrRaw(key).(type) {
		case bool:
			w.placeholders[key] = v
		case string:
			w.placeholders[key] = placeholder
		}
	}
	if e.has("port") {
		w.placeholders["port"] = 1
	}
	return w
}

func unknownLogin(l *login) {
	for _, key := range sortedKeys(l.fields) {
		eachText(key, l.fields[key], func(name, text string) {
			switch {
			case methodKey.MatchString(name) && interactiveMethod.MatchString(text):
				l.interactive("this "+quoteKey(name), "a password or a token")
			case hostPathKey.MatchString(name) && name != "http_path" && !strings.Contains(text, "://"):
				l.refuse(name) // dbtbox reads no file on a guess
			}
		})
	}
	host := cmp.Or(l.text("host"), l.text("server"))
	if host == "" || !l.has("port") {
		l.failf("dbtbox does not know this adapter, so it needs `host` (or `server`) and `port` to limit a job's network")
	}
	l.host("host", host, l.port(0))
}
