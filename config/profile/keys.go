package profile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// adapterKeys are all the keys that each adapter's credentials class reads, whether or not a job
// can be given them. dbt ignores any other. test/profiles checks them against the classes.
var adapterKeys = map[string]keySet{
	"duckdb": keys(`path config_options extensions extension_repositories settings secrets external_root
		use_credential_provider attach filesystems plugins disable_transactions keep_open module_paths retries
		flights is_ducklake capabilities motherduck_token remote`),
	"postgres":   postgres.keys(""),
	"snowflake":  snowflake.keys("proxy_host proxy_port"),
	"bigquery":   bigQuery.keys(""),
	"databricks": databricks.keys("oidc_token_filepath"),
	"redshift":   redshift.keys(""),
}

// keys returns those that the warehouse describes, and others.
func (w warehouse) keys(others string) keySet {
	return slices.Concat(w.public, w.private, w.files, slices.Collect(maps.Keys(w.aliases)), keys(others))
}

// readOnlyKey matches the keys with which people try to keep dbt from writing.
var readOnlyKey = regexp.MustCompile(`(?i)read[_-]?only|^access_mode$`)

// dropIgnored takes out of the entry the keys that dbt ignores, and warns of them. One that seems
// meant to forbid writing is returned as a restriction. An unknown adapter keeps all its keys.
func dropIgnored(adapter string, e *entry) (warnings []string, restriction error) {
	const most = 10
	known, ok := adapterKeys[adapter]
	var dropped []string
	for _, key := range sortedKeys(e.values) {
		if !ok || known.has(key) || commonKeys.has(key) {
			continue
		}
		value := strings.ToLower(fmt.Sprint(e.valueOrRaw(key)))
		if readOnlyKey.MatchString(key) && !keys("false read_write automatic").has(value) {
			restriction = fmt.Errorf("dbt ignores %s and would write all the same, so a build is refused for safety; remove the key to build", quoteKey(key))
		}
		dropped = append(dropped, quoteKey(key))
		delete(e.values, key)
		delete(e.failed, key)
	}
	if len(dropped) > most {
		dropped = append(dropped[:most], "others")
	}
	if dropped != nil {
		warnings = []string{fmt.Sprintf("dbt-%s ignores the target's %s, and so does dbtbox", adapter, strings.Join(dropped, ", "))}
	}
	return warnings, restriction
}
