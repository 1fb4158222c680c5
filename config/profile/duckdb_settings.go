package profile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// harmlessSettings take text that is no secret. Any other setting is public only with a plainValue.
	harmlessSettings = keys(`timezone calendar memory_limit operator_memory_limit
		default_order default_null_order null_order default_collation lambda_syntax
		disabled_optimizers storage_compatibility_version search_path schema custom_user_agent file_search_path
		allowed_configs allowed_directories allowed_paths disabled_filesystems disabled_compression_methods force_compression
		allow_extension_repositories allow_parser_override_extension active_grammar_extensions arrow_output_version
		checkpoint_on_detach current_dialect dialect_compatibility_mode default_secret_storage duckdb_api
		default_transaction_invalidation_policy current_transaction_invalidation_policy disabled_log_types enabled_log_types
		enable_profiling explain_output fsync_mode json_geometry_format log_query_path logging_level logging_mode logging_sink
		logging_storage pin_threads preserve_identifier_case profile_output profiling_output profiling_coverage profiling_mode
		show_behavior storage_block_prefetch tracked_metrics validate_external_file_cache
		s3_region s3_endpoint s3_url_style azure_transport_option_type`)
	// These name folders on the host, or where to download. A job has folders of its own in their place.
	folderSettings = keys(`temp_directory extension_directory extension_directories extension_repository_directory
		home_directory secret_directory custom_extension_repository autoinstall_extension_repository`)
	// These make a target one that needs a network.
	loginSettings = keys(`motherduck_token s3_access_key_id s3_secret_access_key s3_session_token
		azure_storage_connection_string`)

	secretName = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|credential|auth|connection`)
	// plainValue is a switch, a short number or a size.
	plainValue = regexp.MustCompile(`(?i)^(true|false|on|off|-?\d{1,12}(\.\d+)? *([kmgt]i?b?|b|bytes|%|m?s)?)$`)
	// secretInText is a URL's login or query, or a part of a connection string.
	secretInText = regexp.MustCompile(`(?i)://[^/]*@|\?.*=|(password|pwd|token|key|secret)\s*=|PRIVATE KEY`)
)

func (s *duckSplit) mayHoldSecret(text string) bool {
	return secretInText.MatchString(text) ||
		slices.ContainsFunc(s.secretValues, func(secret string) bool { return secret != "" && strings.Contains(text, secret) })
}

// splitSettings publishes the settings that hold no secret. One that restricts holds none.
func (s *duckSplit) splitSettings() {
	view := &entry{values: map[string]any{}}
	for _, key := range keys("config_options settings") {
		if !s.lacksVariable(key) {
			view.values[key] = s.get(key)
			continue
		}
		// Only credentials may lack their variables, or a restriction could be lost.
		written, _ := s.raw[key].(map[string]any)
		literal := map[string]any{}
		for name, v := range written {
			if text, _ := v.(string); !strings.Contains(text, "{") {
				literal[name] = v
			} else if !loginSettings.has(strings.ToLower(name)) && !strings.HasPrefix(name, "s3_") {
				s.get(key)
			} else {
				s.withhold(key+"."+name, true)
			}
		}
		view.values[key] = literal
	}
	placeSettings(s.public, view, func(key, name string, value any) bool {
		text := fmt.Sprint(value)
		_, isSwitch := value.(bool)
		isSwitch = isSwitch || strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
		// An untrusted profile has only what an agent could have written, or jobs may see.
		known := harmlessSettings.has(name) || !secretName.MatchString(name) && (plainValue.MatchString(text) || !s.trusted)
		if isSwitch || known && !s.mayHoldSecret(text) {
			return true
		}
		if known && !strings.HasPrefix(name, "s3_") {
			s.visible(key) // without it, an answer could differ
		}
		s.withhold(key+"."+name, loginSettings.has(name))
		return false
	})
	s.fail(view.err)
}

// placeSettings gives fields the entry's `config_options` and `settings`, in a form in which every
// restriction holds. The caller of Target lays the sandbox's own config_options over them by their
// names in lower case, while DuckDB takes any case and lets the last one win. keep is asked about
// each setting that the sandbox has no say in.
func placeSettings(fields map[string]any, e *entry, keep func(key, name string, value any) bool) {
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
			case folderSettings.has(name), !keep(key, name, value):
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
