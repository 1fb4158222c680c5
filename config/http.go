package config

// HTTP configures `serve --http`.
type HTTP struct{}

func (c *Config) checkHTTP() error { return nil }
