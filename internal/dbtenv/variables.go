package dbtenv

import "strings"

// The lists below, with the choices in dbtenv.go, class every variable that dbt reads for itself.
// A test holds them to dbt's own list. Each name is written without DBT_ or DBT_ENGINE_.

// A narrowing variable makes dbt build less, or from other rows, so a build can't go on without it.
type narrowing struct {
	name     string
	isSwitch bool
	flags    string // dbtbox's way to ask for the same
}

var narrowings = []narrowing{
	{"DEFER", true, "--defer and --state"},
	{"DEFER_TO_STATE", true, "--defer and --state"},
	{"EMPTY", true, "--empty"},
	{"EVENT_TIME_END", false, "--event-time-end"},
	{"EVENT_TIME_START", false, "--event-time-start"},
	{"EXCLUDE_RESOURCE_TYPES", false, "--exclude-resource-type"},
	{"RESOURCE_TYPES", false, "--resource-type"},
	{"SAMPLE", false, "--sample"},
}

// others are only named in a warning.
var others = strings.Fields(`
	ARTIFACT_STATE_PATH DEFER_STATE FAVOR_STATE FAVOR_STATE_MODE STATE
	EXPORT_SAVED_QUERIES FAIL_FAST FULL_REFRESH INCLUDE_SAVED_QUERY INDIRECT_SELECTION INTROSPECT STORE_FAILURES
	MAXIMUM_SEED_SIZE_MIB SQLPARSE VERSION_CHECK WARN_ERROR WARN_ERROR_OPTIONS

	CACHE_SELECTED_ONLY POPULATE_CACHE SINGLE_THREADED USE_FAST_TEST_EDGES
	PARTIAL_PARSE PARTIAL_PARSE_FILE_DIFF PARTIAL_PARSE_FILE_PATH STATIC_PARSER USE_EXPERIMENTAL_PARSER USE_V2_PARSER V2_PARSER
	CLEAN_PROJECT_FILES_ONLY HOST TARGET_PATH WRITE_JSON
	DOWNLOAD_DIR DOWNLOADS_DIR ENV_PRIVATE_GIT_PROVIDER_INFO HTTP_TIMEOUT

	DEBUG HINTS_ENABLED LOG_CACHE_EVENTS LOG_FILE_MAX_BYTES LOG_FORMAT LOG_FORMAT_FILE LOG_LEVEL LOG_LEVEL_FILE LOG_PATH
	MACRO_DEBUGGING NO_PRINT PRINT PRINTER_WIDTH QUIET SHOW_RESOURCE_REPORT USE_COLORS USE_COLORS_FILE
	INVOCATION_ENV SEND_ANONYMOUS_USAGE_STATS SNOWFLAKE_PROJECTS_OTEL UPLOAD_TO_ARTIFACTS_INGEST_API

	PP_FILE_DIFF_TEST PP_TEST TEST_BINARY_SERIALIZATION TEST_STATE_MODIFIED
	RECORDED_FILE_PATH RECORDER_FILE_PATH RECORDER_MODE RECORDER_REDACT_ENV_VARS RECORDER_ROW_LIMIT RECORDER_TYPES`)

// spell returns the name under which env sets one of dbt's variables, and its value. As in dbt,
// DBT_ENGINE_name wins over DBT_name, and an empty one is not set.
func spell(env func(string) (string, bool), name string) (spelled, value string) {
	for _, prefix := range []string{"DBT_ENGINE_", "DBT_"} {
		if value, _ := env(prefix + name); value != "" {
			return prefix + name, value
		}
	}
	return "", ""
}

// isOff reads a switch as dbt's command-line library does.
func isOff(value string) bool {
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "0", "false", "f", "no", "n", "off":
		return true
	}
	return false
}
