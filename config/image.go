package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dbtbox/dbtbox/images"
)

// Image says what goes in the job image, besides the adapter, which the profile decides.
type Image struct {
	Name             string   `key:"name" help:"A ready-made job image, from image build --tag. Jobs then use it whatever the other image settings say."`
	DBTVersion       string   `key:"dbt_version"       help:"A release of dbt, or a minor version such as 1.11 or 2.0 for its newest (default: the dbt-core that dbtbox pins)."`
	Packages         []string `key:"packages"          help:"More Python packages, such as pandas or pyarrow>=17."`
	DuckDBExtensions []string `key:"duckdb_extensions" help:"DuckDB extensions to install, since a job can't download any."`
	Base             string   `key:"base"              help:"The image to build on, with Python 3.11 or newer (default: python:3.11-slim-bookworm)."`
	CABundle         string   `key:"ca_bundle"         help:"A PEM file of more authorities to trust while downloading packages (default: PIP_CERT, REQUESTS_CA_BUNDLE or SSL_CERT_FILE)." is:"path"`
	WheelDir         string   `key:"wheel_dir"         help:"A folder of packages to install from, in place of an index." is:"path"`
}

// Recipe returns the job image for a dbt adapter type.
func (i Image) Recipe(adapter string) images.Recipe {
	return images.Recipe{
		Adapters: []string{adapter}, DBTVersion: i.DBTVersion, Packages: i.Packages, DuckDBExtensions: i.DuckDBExtensions,
		Base: i.Base, CABundle: i.CABundle, WheelDir: i.WheelDir, Name: i.Name,
	}
}

// YAML returns the settings as the configuration file has them.
func (i Image) YAML() string {
	text := "image:\n"
	for _, s := range [][2]string{
		{"name", i.Name}, {"dbt_version", i.DBTVersion}, {"base", i.Base}, {"ca_bundle", i.CABundle}, {"wheel_dir", i.WheelDir},
	} {
		if s[1] != "" {
			text += fmt.Sprintf("  %s: %q\n", s[0], s[1])
		}
	}
	return text + yamlList("packages", i.Packages) + yamlList("duckdb_extensions", i.DuckDBExtensions)
}

func yamlList(key string, items []string) (text string) {
	for _, item := range items {
		text = cmp.Or(text, "  "+key+":\n") + fmt.Sprintf("    - %q\n", item)
	}
	return text
}

// OverrideImage replaces each image setting that with has a value for.
func (c *Config) OverrideImage(with Image) error {
	i := &c.Image
	i.DBTVersion, i.Base = cmp.Or(with.DBTVersion, i.DBTVersion), cmp.Or(with.Base, i.Base)
	i.CABundle, i.WheelDir = cmp.Or(with.CABundle, i.CABundle), cmp.Or(with.WheelDir, i.WheelDir)
	if with.Packages != nil {
		i.Packages = with.Packages
	}
	if with.DuckDBExtensions != nil {
		i.DuckDBExtensions = with.DuckDBExtensions
	}
	return c.checkImage()
}

func (c *Config) checkImage() (err error) {
	i := &c.Image
	// Packages are not split like this: a comma is part of pyarrow>=17,<20.
	i.DuckDBExtensions = strings.FieldsFunc(strings.Join(i.DuckDBExtensions, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if slices.Contains([]string{"1.1", "1.2"}, i.DBTVersion) {
		return fmt.Errorf("image.dbt_version is %s, which is too old; if you wrote %[1]s0, put it in quotes, or YAML reads it as a number", i.DBTVersion)
	}
	if err := i.Recipe(images.DefaultAdapter).Validate(); err != nil {
		return fmt.Errorf("the image settings: %w", err)
	}
	// A build runs a package's code, with the host's network.
	for key, path := range map[string]*string{"image.ca_bundle": &i.CABundle, "image.wheel_dir": &i.WheelDir} {
		if *path, err = c.operatorsOwn(key, *path); err != nil {
			return err
		}
	}
	return nil
}
