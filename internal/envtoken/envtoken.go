// Package envtoken owns the rules for the bearer token in DBTBOX_TOKEN. It knows no other setting.
package envtoken

import (
	"errors"
	"os"
	"strings"
	"unicode"
)

// short is the length below which a token gets a warning.
const short = 16

// Read returns the token, or "" if there is none. It looks only in the process's own environment:
// the env file may be in a project, where an agent could choose the token.
func Read() (string, error) {
	secret := strings.TrimSpace(os.Getenv("DBTBOX_TOKEN"))
	if strings.ContainsFunc(secret, unicode.IsSpace) {
		return "", errors.New("DBTBOX_TOKEN has a space in it, which a bearer token can't have")
	}
	return secret, nil
}

// Warning returns what the operator should know of the token that Read gives, or "".
func Warning() string {
	if secret, _ := Read(); secret != "" && len(secret) < short {
		return "DBTBOX_TOKEN is short enough to guess; `openssl rand -hex 32` makes a good one"
	}
	return ""
}
