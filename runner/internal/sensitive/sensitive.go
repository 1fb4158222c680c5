// Package sensitive says which files no job may have, by their name or their start. It knows
// nothing of where they are.
package sensitive

import (
	"bytes"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// HeadSize is how much of a file's start is judged.
const HeadSize = 256 << 10

// Name reports whether a folded name is withheld wherever it is found.
func Name(folded string) bool {
	switch folded {
	case ".git", ".ssh", ".gnupg", ".aws", ".azure", ".config", ".dbt",
		".venv", "venv", "site-packages", "__pycache__", "node_modules",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519":
		return true
	}
	switch path.Ext(folded) {
	case ".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keytab":
		return true
	}
	return strings.HasPrefix(folded, ".env")
}

// LikeProfiles reports whether a folded name is that of dbt's profiles, or of a copy of them.
func LikeProfiles(folded string) bool {
	return strings.HasPrefix(folded, "profiles.yml") || strings.HasPrefix(folded, "profiles.yaml")
}

// HoldsKey reports whether the start of a file has a private key in it.
func HoldsKey(head []byte) bool { return bytes.Contains(head, []byte("PRIVATE KEY-----")) }

// Fold gives one spelling to all the names that a case-insensitive file system
// takes for the same: macOS opens profiles.yml for "proﬁleſ.yml".
func Fold(name string) string {
	for i := range len(name) {
		if name[i] >= utf8.RuneSelf {
			return norm.NFD.String(cases.Fold().String(name))
		}
	}
	return strings.ToLower(name)
}
