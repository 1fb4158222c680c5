package config

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"unicode"
)

// defaultHub is dbt's own default.
const defaultHub = "https://hub.getdbt.com/"

// Egress says which hosts a job may reach through the tunnel. Once loaded, each host has its port.
type Egress struct {
	PackageHub     string   `key:"package_hub"                                                 help:"The package hub's URL, which deps may reach (default: DBT_PACKAGE_HUB_URL, then https://hub.getdbt.com/)."`
	PackageHosts   []string `key:"package_hosts"   default:"github.com,codeload.github.com" help:"Other hosts that deps may reach, as host, host:port or *.suffix. The port defaults to 443."`
	PackageSecrets []string `key:"package_secrets"                                                 help:"DBT_ENV_SECRET_ variables that deps jobs may read, such as the token of a private repository."`
	WarehouseHosts []string `key:"warehouse_hosts"                                             help:"Hosts that a job with a remote warehouse's login may reach besides the profile's, such as the storage of large results."`
	CABundle       string   `key:"ca_bundle" help:"A PEM file of more authorities for deps and warehouses' drivers to trust (default: REQUESTS_CA_BUNDLE and CURL_CA_BUNDLE; deps first tries image.ca_bundle)." is:"path"`
}

func (c *Config) checkEgress() (err error) {
	e := &c.Egress
	if e.CABundle, err = c.operatorsOwn("egress.ca_bundle", e.CABundle); err != nil {
		return err
	}
	e.PackageSecrets = splitList(e.PackageSecrets)
	for _, name := range e.PackageSecrets {
		if !variableName.MatchString(name) || !strings.HasPrefix(name, "DBT_ENV_SECRET") {
			name, _, _ = strings.Cut(name, "=")
			return fmt.Errorf("egress.package_secrets takes names that begin with DBT_ENV_SECRET_, which dbt keeps out of its log and lock file, and no values: %q", name)
		}
	}
	for key, hosts := range map[string]*[]string{"package_hosts": &e.PackageHosts, "warehouse_hosts": &e.WarehouseHosts} {
		*hosts = splitList(*hosts)
		for i, host := range *hosts {
			if strings.ContainsAny(host, "/@") {
				return fmt.Errorf("egress.%s takes hosts, not URLs: write item %d as host, host:port or *.suffix", key, i+1)
			}
			if _, _, err := net.SplitHostPort(host); err != nil {
				(*hosts)[i] = net.JoinHostPort(strings.Trim(host, "[]"), "443")
			}
		}
	}

	// dbt appends its paths to the hub's URL as text.
	e.PackageHub = strings.TrimSuffix(cmp.Or(e.PackageHub, os.Getenv("DBT_PACKAGE_HUB_URL"), defaultHub), "/") + "/"
	hub, err := url.Parse(e.PackageHub)
	if err != nil || hub.Hostname() == "" || hub.Scheme != "https" && hub.Scheme != "http" {
		return fmt.Errorf("egress.package_hub (or DBT_PACKAGE_HUB_URL) must be a URL such as %s", defaultHub)
	}
	port := cmp.Or(hub.Port(), map[string]string{"https": "443", "http": "80"}[hub.Scheme])
	e.PackageHosts = append(e.PackageHosts, net.JoinHostPort(hub.Hostname(), port))
	return nil
}

// PackageEnviron returns all the variables that a deps job may see.
func (c *Config) PackageEnviron() map[string]string {
	env := c.JobEnviron()
	for _, name := range c.Egress.PackageSecrets {
		if value, ok := c.HostEnv(name); ok {
			env[name] = value
		}
	}
	return env
}

// splitList lets an item hold several, as an environment variable has to.
func splitList(items []string) []string {
	return strings.FieldsFunc(strings.Join(items, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
