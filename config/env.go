package config

import (
	"os"
	"slices"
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
