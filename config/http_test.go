package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/dbtbox/dbtbox/config"
)

// loadTokens reads a file whose http section is given, with HASH for a token's hash.
func loadTokens(t *testing.T, section, envToken string) ([]config.Token, error) {
	t.Helper()
	t.Setenv("DBTBOX_TOKEN", envToken)
	file := filepath.Join(t.TempDir(), "config.yaml")
	section = strings.ReplaceAll(section, "HASH", strings.ToUpper(config.HashToken("the-secret")))
	if err := os.WriteFile(file, []byte("http: {"+section+"}"), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	if err := flags.Set("config", file); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(flags)
	if err != nil {
		return nil, err
	}
	return cfg.Tokens()
}

func TestTokensComeFromTheFileAndTheEnvironment(t *testing.T) {
	tokens, err := loadTokens(t, "tokens: [{name: ci, sha256: HASH, projects: shop}], origins: ['HTTPS://A.test/']", "other\n")
	if err != nil || len(tokens) != 2 {
		t.Fatal(tokens, err)
	}
	if got := tokens[0]; got.Name != "ci" || got.SHA256 != config.HashToken("the-secret") || got.Projects[0] != "shop" {
		t.Errorf("%+v", got)
	}
	if got := tokens[1]; got.Name != "default" || got.SHA256 != config.HashToken("other") {
		t.Errorf("%+v", got)
	}
}

func TestBadHTTPSettingsAreRefusedWithoutQuotingAToken(t *testing.T) {
	const good = "{name: ci, sha256: HASH, projects: [shop]}"
	for _, tc := range []struct{ section, envToken, want string }{
		{"", "", "needs a token"},
		{"", " \n", "needs a token"},
		{"", "the-secret too", "has a space"},
		{"tokens: [" + good + "]", "the-secret", "same name or value"},
		{"tokens: [" + good + ", " + good + "]", "", "same name or value"},
		{"tokens: [{name: ci, sha256: the-secret, projects: [shop]}]", "", "64 hex digits"},
		{"tokens: [{name: ci, token: the-secret}]", "", "invalid keys: token"},
		{"tokens: [the-secret]", "", "http.tokens"},
		{"tokens: [{name: ci, sha256: HASH}]", "", "projects must list"},
		{"tokens: [{name: CLI, sha256: HASH, projects: [shop]}]", "", "dbtbox's own"},
		{"tokens: [{name: stdio, sha256: HASH, projects: [shop]}]", "", "dbtbox's own"},
		{"tokens: [{sha256: HASH, projects: [shop]}]", "", "name must be"},
		{"origins: [a.test]", "x", "a scheme and a host"},
		{"origins: ['https://*.test']", "x", "a scheme and a host"},
		{"tls_cert: cert.pem", "x", "needs both"},
		{"idle: 0", "x", "more than 0"},
	} {
		_, err := loadTokens(t, tc.section, tc.envToken)
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "the-secret") {
			t.Errorf("%+v: %v", tc, err)
		}
	}
}
