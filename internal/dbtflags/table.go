package dbtflags

import "strings"

// Reasons that several flags share.
const (
	noLogFile  = "dbtbox keeps no dbt.log. The log goes to standard error, and with --debug it has all that the file would."
	noNetwork  = "A job has no network, and sends nothing to dbt Labs."
	ownParser  = "The parser is that of the image's dbt."
	ofDBTsOwn  = "It is for dbt's own use."
	noColours  = "dbtbox prints no colours."
	cleanParse = "Every answer is that of a clean parse."
	useVersion = "`dbtbox version` gives dbtbox's version, and `dbtbox debug` gives dbt's."
	noRefs     = "The command would make no use of it."
)

// All returns every flag. A command's own flag of the same name comes first.
func All() []Flag {
	return []Flag{
		passed("indirect-selection", Value, "Which tests come with a node: eager, cautious, buildable or empty.", ""),
		passed("resource-type resource-types", List, "Keep to nodes of these types.", "build test clone"),
		passed("exclude-resource-type exclude-resource-types", List, "Leave out nodes of these types.", "build test clone ls"),
		passed("event-time-start", Value, "The start of the batches that microbatch models load, in UTC.", "build run"),
		passed("event-time-end", Value, "The end of those batches, which is left out.", "build run"),
		passed("sample", Value, "Read only a window of time from refs and sources, such as '3 days'.", "build run"),
		passed("empty", Nothing, "Read no rows from refs and sources.", "compile seed snapshot"),
		passed("no-empty", Nothing, "", "build compile run seed snapshot"),
		passed("full-refresh f", Nothing, "Take incremental models as built from scratch.", "compile show retry"),
		passed("store-failures", Nothing, "Store the rows that fail a test in the warehouse.", "build"),
		passed("favor-state", Nothing, "With --defer, read the manifest's relations even where this target has its own.", ""),
		passed("no-favor-state", Nothing, "", ""),
		passed("no-defer", Nothing, "", ""),
		passed("fail-fast x", Nothing, "", ""),
		passed("no-fail-fast", Nothing, "", ""),
		passed("threads", Value, "", "compile freshness parse show test"),
		passed("warn-error", Nothing, "Take dbt's warnings for errors.", ""),
		passed("warn-error-options", Value, "Which warnings are errors or silent, as YAML.", ""),
		passed("debug d", Nothing, "Print dbt's whole log, with each statement.", ""),
		passed("quiet q", Nothing, "Print no log, and send what a template prints to standard output.", ""),
		passed("no-debug", Nothing, "", ""),
		passed("no-quiet", Nothing, "", ""),
		passed("no-introspect", Nothing, "Fail a template that queries the warehouse.", "compile show"),
		passed("introspect", Nothing, "", "compile show"),
		passed("no-compile", Nothing, "Compile nothing first.", "docs"),
		passed("compile", Nothing, "", "docs"),
		passed("empty-catalog", Nothing, "Ask the warehouse for no tables or columns.", "docs"),
		passed("static", Nothing, "Also write the site as one file, static_index.html.", "docs"),
		passed("sqlparse", Value, "", "build compile docs freshness run seed show snapshot test"),
		passed("export-saved-queries", Nothing, "", "build"),
		passed("no-export-saved-queries", Nothing, "", "build"),
		passed("include-saved-query", Nothing, "", "build"),
		passed("no-include-saved-query", Nothing, "", "build"),
		passed("maximum-seed-size-mib", Value, "", ""),
		passed("printer-width", Value, "", ""),
		passed("cache-selected-only", Nothing, "", ""),
		passed("no-cache-selected-only", Nothing, "", ""),
		passed("hints-enabled", Nothing, "", ""),
		passed("no-hints-enabled", Nothing, "", ""),
		passed("log-cache-events", Nothing, "", ""),
		passed("no-log-cache-events", Nothing, "", ""),
		passed("populate-cache", Nothing, "", ""),
		passed("no-populate-cache", Nothing, "", ""),
		passed("print", Nothing, "", ""),
		passed("no-print", Nothing, "", ""),
		passed("show-all-deprecations", Nothing, "", ""),
		passed("no-show-all-deprecations", Nothing, "", ""),
		passed("single-threaded", Nothing, "", ""),
		passed("no-single-threaded", Nothing, "", ""),
		passed("static-parser", Nothing, "", ""),
		passed("no-static-parser", Nothing, "", ""),
		passed("use-experimental-parser", Nothing, "", ""),
		passed("no-use-experimental-parser", Nothing, "", ""),
		passed("use-fast-test-edges", Nothing, "", ""),
		passed("no-use-fast-test-edges", Nothing, "", ""),
		passed("version-check", Nothing, "", ""),
		passed("no-version-check", Nothing, "", ""),
		passed("write-json", Nothing, "", ""),
		passed("no-write-json", Nothing, "", ""),

		noEffect("partial-parse no-partial-parse", cleanParse, ""),
		noEffect("use-colors no-use-colors use-colors-file no-use-colors-file", noColours, ""),
		noEffect("no-send-anonymous-usage-stats no-snowflake-projects-otel no-upload-to-artifacts-ingest-api", noNetwork, ""),
		noEffect("no-use-v2-parser", ownParser, ""),
		noEffect("clean-project-files-only", "Nothing outside the project is ever removed.", "clean"),
		noEffect("connection", "The connection is always tried.", "debug"),
		noEffect("no-browser", "No browser is opened.", "serve"),

		{
			Names: []string{"log-format"}, Takes: Value, Harmless: []string{"default", "text"},
			Note: "The log is always text. For a result that a program can read, use --format json.",
		},
		{Names: []string{"log-level-file"}, Takes: Value, Harmless: []string{"none"}, Note: noLogFile},
		refused("log-path log-format-file log-file-max-bytes", Value, noLogFile, ""),
		refused("send-anonymous-usage-stats snowflake-projects-otel upload-to-artifacts-ingest-api", Nothing, noNetwork, ""),
		refused("use-v2-parser", Nothing, ownParser, ""),
		refused("v2-parser", Value, ownParser, ""),
		refused("record-timing-info r", Value, "It profiles dbt's own Python. A build's result has each node's time.", ""),
		refused("version V", Nothing, useVersion, ""),
		refused("v-version v", Nothing, useVersion, ""), // a flag has only one letter, so dbt's second needs a name
		refused("vars", Value, "This command renders no var.", "clean serve"),
		refused("target-path", Value, "List that folder under clean-targets in dbt_project.yml.", "clean"),
		refused("show", Nothing, "`dbtbox show -s NAME` previews a seed.", "build seed"),
		refused("target-path", Value, "This command leaves no artifacts. `dbtbox parse --target-path` writes the manifest.", "ls show"),
		refused("output o", Value, "With --target-path, sources.json is written to that folder.", "freshness"),
		refused("no-clean-project-files-only", Nothing, "An agent can edit clean-targets, so nothing outside the project is removed.", "clean"),
		refused("add-package source", Value, "Add the package to packages.yml, and run `dbtbox deps`.", "deps"),
		refused("config-dir", Nothing, "`dbtbox doctor` names the profiles.yml in use.", "debug"),
		refused("browser", Nothing, "Open the address that the command prints.", "serve"),
		refused("inline-direct", Value, ofDBTsOwn, "show"),
		refused("inject-ephemeral-ctes no-inject-ephemeral-ctes", Nothing, ofDBTsOwn, "compile"),
		refused("partial-parse-file-path deprecated-defer deprecated-favor-state deprecated-state", Value, ofDBTsOwn, ""),
		refused("partial-parse-file-diff no-partial-parse-file-diff macro-debugging no-macro-debugging deprecated-print deprecated-no-print",
			Nothing, ofDBTsOwn, ""),
		refused("defer", Nothing, noRefs, "clean debug deps parse retry serve"),
		refused("state defer-state", Value, noRefs, "clean debug deps parse serve"),
	}
}

func passed(names string, takes Takes, help, commands string) Flag {
	return Flag{Names: strings.Fields(names), Takes: takes, Fate: Passed, Note: help, Commands: list(commands)}
}

func noEffect(names, reason, commands string) Flag {
	return Flag{Names: strings.Fields(names), Fate: NoEffect, Note: reason, Commands: list(commands)}
}

func refused(names string, takes Takes, reason, commands string) Flag {
	return Flag{Names: strings.Fields(names), Takes: takes, Fate: Refused, Note: reason, Commands: list(commands)}
}

func list(commands string) []string {
	if commands == "" {
		return nil
	}
	return strings.Fields(commands)
}
