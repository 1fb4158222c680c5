package config

// Egress says which hosts a job may reach through the tunnel.
type Egress struct{}

func (c *Config) checkEgress() error { return nil }
