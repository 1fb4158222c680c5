package config

// Image says what goes in the job image.
type Image struct{}

func (c *Config) checkImage() error { return nil }
