package pggate

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// settings returns the login's role and search path, each as it follows SET.
func (l Login) settings() (settings []string) {
	if l.Role != "" {
		settings = append(settings, "role = "+literal(identifier(strings.TrimSpace(l.Role), `"'`)))
	}
	if schemas := schemaName.FindAllString(l.SearchPath, -1); schemas != nil {
		for i, schema := range schemas {
			schemas[i] = literal(identifier(schema, `"`))
		}
		settings = append(settings, "search_path = "+strings.Join(schemas, ", "))
	}
	return settings
}

// takesRole reports whether sql is what dbt-postgres sends on each new connection, to take the profile's role.
func (l Login) takesRole(sql string) bool { return l.Role != "" && sql == "set role "+l.Role }

// beginReading returns the statements that open a read-only transaction. Every setting is
// local to it, because behind a pooler the session is other clients' too.
func (s *server) beginReading(login Login, timeout time.Duration) []string {
	return append([]string{"BEGIN READ ONLY"}, setLocal(s.withWatch(append(login.settings(),
		fmt.Sprintf("statement_timeout = %d", timeout.Milliseconds()),
		"standard_conforming_strings = on", // the server must read a string's end where the parser here does
		"DateStyle = ISO",                  // psycopg2 would otherwise ask for it
	))...)...)
}

// readingStatus returns a parameter as it stands after beginReading.
func (s *server) readingStatus(name string) string {
	value := s.pg.ParameterStatus(name)
	switch name {
	case "standard_conforming_strings":
		return "on"
	case "DateStyle":
		_, order, _ := strings.Cut(value, ",")
		return "ISO," + order
	}
	return value
}

func (s *server) withWatch(settings []string) []string {
	if s.watches {
		return append(settings, watchClient)
	}
	return settings
}

func setLocal(settings ...string) (statements []string) {
	for _, setting := range settings {
		statements = append(statements, "SET LOCAL "+setting)
	}
	return statements
}

// script joins statements, and ends each with a semicolon.
func script(statements []string) string {
	if len(statements) == 0 {
		return ""
	}
	return strings.Join(statements, ";") + ";"
}

// A search path, as the server reads one at a login.
var (
	schemaName = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,"][^\s,]*`)
	schemaList = regexp.MustCompile(fmt.Sprintf(`^\s*(?:(?:%[1]s)\s*(?:,\s*(?:%[1]s)\s*)*)?$`, schemaName))
)

// identifier reads one name as the server does: as it is within any of quotes, and else in lower case.
func identifier(text, quotes string) string {
	if n := len(text); n >= 2 && text[0] == text[n-1] && strings.Contains(quotes, text[:1]) {
		return strings.ReplaceAll(text[1:n-1], text[:1]+text[:1], text[:1])
	}
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, text)
}

// literal quotes text so that it reads the same whatever standard_conforming_strings is.
func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}
