package profile_test

import "testing"

type fields = map[string]any

func TestADuckDBSettingThatRestrictsIsCarried(t *testing.T) {
	readOnly := fields{"config_options": fields{"access_mode": "read_only"}}
	spill := func(size string) fields { return fields{"settings": fields{"max_temp_directory_size": size}} }
	for given, want := range map[string]fields{
		"config_options: {access_mode: READ_ONLY}":                                      readOnly,
		"config_options: {Access_Mode: read_only}":                                      readOnly,
		"settings: {ACCESS_MODE: Read_Only}":                                            readOnly,
		"config_options: {access_mode: READ_ONLY}, settings: {access_mode: READ_WRITE}": readOnly,
		"config_options: {ACCESS_MODE: READ_WRITE}":                                     {},
		"config_options: {access_mode: automatic, temp_directory: /var/spill}":          {},

		"config_options: {temp_directory: ''}":                                                     spill("0B"),
		"settings: {Temp_Directory: '', max_temp_directory_size: 1GB}":                             spill("0B"),
		"config_options: {MAX_TEMP_DIRECTORY_SIZE: 1MB}":                                           spill("1MB"),
		"config_options: {max_temp_directory_size: 1MB}, settings: {Max_Temp_Directory_Size: 2MB}": spill("2MB"),

		"config_options: {lock_configuration: true}":        {"config_options": fields{"lock_configuration": true}},
		"settings: {disabled_filesystems: LocalFileSystem}": {"settings": fields{"disabled_filesystems": "LocalFileSystem"}},
		"settings: {allowed_directories: data}":             {"settings": fields{"allowed_directories": "data"}},
		"config_options: {max_memory: 1GB}":                 {"config_options": fields{"memory_limit": "1GB"}},
		"config_options: {MEMORY_LIMIT: 1GB}":               {"config_options": fields{"memory_limit": "1GB"}},
		"config_options: {Enable_External_Access: false}":   {"config_options": fields{"enable_external_access": false}},
	} {
		t.Run(given, func(t *testing.T) {
			w := newWorld(t)
			w.single("home/.dbt", "type: duckdb, "+given)
			local := w.target("").Public
			w.single("home/.dbt", "type: duckdb, path: 'md:shop', motherduck_token: t, "+given)
			remote, err := w.target("").Remote.Login("/keys")
			w.must(err)
			for _, key := range []string{"config_options", "settings"} {
				w.equal(want[key], local[key])
				w.equal(want[key], remote.Fields[key])
			}
		})
	}
}

func TestARestrictionThatCannotHoldIsRefusedByName(t *testing.T) {
	w := newWorld(t)
	for given, want := range map[string]string{
		"config_options: {access_mode: readonly}":                           "`config_options.access_mode` must be",
		"config_options: {access_mode: READ_ONLY, ACCESS_MODE: READ_WRITE}": "`access_mode` twice",
		"config_options: {max_memory: 1GB, memory_limit: 2GB}":              "`memory_limit` twice",
		"read_only: true": "`read_only`",
		"attach: [{path: a.duckdb, options: {read_only: 'true'}}]": "`read_only` must be",
		"attach: [{path: ':memory:', read_only: true}]":            "`read_only`",
	} {
		w.single("home/.dbt", "type: duckdb, "+given)
		w.wantError(w.targetError(), want)
	}
}

func TestAnAttachmentIsReadOnlyIfEitherKeySaysSo(t *testing.T) {
	w := newWorld(t)
	for given, want := range map[string]bool{
		"read_only: false, options: {read_only: true}": true,
		"read_only: true, options: {read_only: false}": true,
		"options: {READ_ONLY: true}":                   true,
		"options: {read_only: true}":                   true,
		"options: {read_only: false}":                  false,
	} {
		w.single("home/.dbt", "type: duckdb, attach: [{path: a.duckdb, "+given+"}]")
		w.equal(want, w.target("").DuckDB.Attach[0].ReadOnly)
	}
}

func TestAStrictFlagInTheProfilesFileIsNamed(t *testing.T) {
	w := newWorld(t)
	w.write("home/.dbt/profiles.yml", "config: {warn_error: true, fail_fast: false, use_colors: true}\nshop: {outputs: {default: {type: duckdb}}}")
	w.equal([]string{"jobs do not follow `config.warn_error` in profiles.yml: move it under `flags` in dbt_project.yml"}, w.target("").Warnings)
}
