package config

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/subosito/gotenv"
)

// HostEnv looks a variable up in the process's environment, then in the env file.
// Its values may be secrets.
func (c *Config) HostEnv(name string) (string, bool) {
	if value, ok := os.LookupEnv(name); ok {
		return value, true
	}
	value, ok := c.fileEnv[name]
	return value, ok
}

// JobEnv is HostEnv for the variables that jobs may see.
func (c *Config) JobEnv(name string) (string, bool) {
	if !slices.Contains(c.Env.Allow, name) {
		return "", false
	}
	return c.HostEnv(name)
}

// JobEnviron returns all the variables that jobs may see.
func (c *Config) JobEnviron() map[string]string {
	env := map[string]string{}
	for _, name := range c.Env.Allow {
		if value, ok := c.HostEnv(name); ok {
			env[name] = value
		}
	}
	return env
}

// disputedValue matches a value that dbt would take as it is, and that our parser would silently
// change: one with a # that follows no space and is in no quotes, or a $NAME in no single quotes.
var disputedValue = regexp.MustCompile(`(?m)^[^#='"\n]+=(#|[ \t]*[^'"#\s]([^#\n]*[^#\s])?#|[ \t]*([^'#\s][^#\n]*)?\$[A-Z0-9_])`)

// readEnvFile reads a .env file. Its errors quote nothing of it, since any line may be a secret.
func readEnvFile(file string) (map[string]string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("env_file: %w", err)
	}
	if at := disputedValue.FindIndex(data); at != nil {
		return nil, fmt.Errorf("env_file: line %d of %s has a # or a $ that could be read in two ways: "+
			"put the value in single quotes, a space before a comment, or braces around a ${VARIABLE}", 1+bytes.Count(data[:at[0]], []byte("\n")), file)
	}
	env, err := gotenv.StrictParse(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("env_file: %s has a line that is not NAME=value, or a quote that is not closed", file)
	}
	return env, nil
}
