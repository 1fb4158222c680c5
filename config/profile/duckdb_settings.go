package profile

import (
	"fmt"
	"strings"
)

var (
	harmlessSettings = keys(`timezone calendar memory_limit threads worker_threads external_threads
		preserve_insertion_order preserve_identifier_case default_order
		default_null_order null_order default_collation max_expression_depth integer_division
		ieee_floating_point_ops old_implicit_casting order_by_non_integer_literal pivot_limit lambda_syntax
		scalar_subquery_error_on_multiple_rows binary_as_string arrow_large_buffer_size disabled_optimizers
		enable_progress_bar enable_progress_bar_print enable_object_cache enable_http_metadata_cache
		enable_external_file_cache parquet_metadata_cache checkpoint_threshold wal_autocheckpoint
		storage_compatibility_version partitioned_write_max_open_files search_path schema custom_user_agent
		enable_external_access autoinstall_known_extensions autoload_known_extensions
		allow_community_extensions allow_unsigned_extensions geometry_always_xy sqlite_all_varchar
		http_timeout http_retries http_retry_wait_ms http_retry_backoff http_keep_alive
		s3_region s3_endpoint s3_url_style s3_use_ssl azure_transport_option_type`)
	// These name folders on the host. A job has folders of its own in their place.
	folderSettings = keys("temp_directory extension_directory home_directory secret_directory")
)

// placeSettings gives fields the entry's `config_options` and `settings`, in a form in which every
// restriction holds. The caller of Target lays the sandbox's own config_options over them by their
// names in lower case, while DuckDB takes any case and lets the last one win. A setting that is
// neither known to be harmless nor in also is refused.
func placeSettings(fields map[string]any, e *entry, also keySet) {
	options, settings := map[string]any{}, map[string]any{}
	spill := map[string]any{} // the bounds on what DuckDB writes aside
	for _, key := range keys("config_options settings") {
		given, seen := e.mapping(key), map[string]bool{}
		for _, written := range sortedKeys(given) {
			name, value := strings.ToLower(written), given[written]
			if name == "max_memory" {
				name = "memory_limit"
			}
			if seen[name] {
				e.failf("`%s` sets %s twice; keep one", key, quoteKey(name))
			}
			seen[name] = true
			switch {
			case name == "access_mode":
				if isReadOnly(e, key, value) {
					options[name] = "read_only"
				}
			case name == "temp_directory" || name == "max_temp_directory_size":
				spill[name] = value
			case folderSettings.has(name):
			case !harmlessSettings.has(name) && !also.has(name):
				e.refuse(key + "." + written)
			case key == "settings":
				settings[written] = value
			default:
				options[name] = value
			}
		}
	}
	// dbt applies settings after config_options, so there a bound outlasts the sandbox's own.
	if spill["temp_directory"] == "" { // it forbids spilling, but can't be set once external access is off
		settings["max_temp_directory_size"] = "0B"
	} else if size, ok := spill["max_temp_directory_size"]; ok {
		settings["max_temp_directory_size"] = size
	}
	for key, kept := range map[string]map[string]any{"config_options": options, "settings": settings} {
		if delete(fields, key); len(kept) > 0 {
			fields[key] = kept
		}
	}
}

// isReadOnly reads an access_mode. No other mode is carried, so a profile can only narrow a job's.
func isReadOnly(e *entry, key string, value any) bool {
	mode := strings.ToLower(fmt.Sprint(value))
	if !keys("read_only read_write automatic").has(mode) {
		e.failf("`%s.access_mode` must be READ_ONLY, READ_WRITE or AUTOMATIC", key)
	}
	return mode == "read_only"
}
