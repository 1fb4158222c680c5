package profile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestRemoteTargets(t *testing.T) {
	const named = "database:shop schema:analytics "
	for name, want := range map[string]struct{ public, hosts string }{
		"snowflake": {
			named + "type:snowflake account:My_Org-acct user:ada warehouse:small password:placeholder",
			"my-org-acct.snowflakecomputing.com:443 ocsp.snowflakecomputing.com:80",
		},
		"bigquery": {
			named + "type:bigquery method:oauth-secrets token:placeholder job_execution_timeout_seconds:30",
			"bigquery.googleapis.com:443 oauth2.googleapis.com:443",
		},
		"databricks": {
			named + "type:databricks host:https://dbc-1.cloud.databricks.com/ http_path:/sql/1.0/warehouses/1 token:placeholder",
			"dbc-1.cloud.databricks.com:443",
		},
		"redshift": {
			named + "type:redshift host:shop.1.eu-west-1.redshift-serverless.amazonaws.com port:5439 user:ada password:placeholder",
			"redshift-serverless.eu-west-1.amazonaws.com:443 shop.1.eu-west-1.redshift-serverless.amazonaws.com:5439",
		},
		"motherduck": {"type:duckdb path:/no-warehouse/shop.duckdb", "*.motherduck.com:443"},
		"lake": {
			"type:duckdb path:/no-warehouse/memory.duckdb external_root:s3://shop/marts",
			"*.s3.amazonaws.com:443 *.s3.eu-west-1.amazonaws.com:443 s3.amazonaws.com:443 s3.eu-west-1.amazonaws.com:443",
		},
		"trino": {
			named + "type:trino method:ldap host:placeholder port:8443 user:ada password:placeholder",
			"trino.example.com:8443",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sample("home/.dbt")
			target := w.target(name)
			var public []string
			for key, v := range target.Public {
				public = append(public, fmt.Sprint(key, ":", v))
			}
			w.equal(slices.Sorted(strings.FieldsSeq(want.public)), slices.Sorted(slices.Values(public)))

			login, err := target.Remote.Login("/keys")
			w.must(err)
			w.equal(strings.Fields(want.hosts), login.Hosts)
			w.wantNoSecret(target, *target.Remote, login, *login)
			rest := fmt.Sprintf("%v %s", login.Fields, login.Files)
			if !strings.Contains(rest, secret) || strings.Contains(rest, w.root) || slices.Contains(login.Secrets, "shop") {
				t.Errorf("login %s with secrets %q", rest, login.Secrets)
			}
			for _, s := range login.Secrets {
				rest = strings.ReplaceAll(rest, s, "")
			}
			w.wantNoSecret(rest)

			delete(w.env, "PASSWORD")
			w.equal(target.Public, w.target(name).Public)
		})
	}
}

func TestLoginCarriesKeyFiles(t *testing.T) {
	w := newWorld(t)
	w.sample("home/.dbt")
	login, err := w.target("bigquery").Remote.Login("/keys")
	w.must(err)
	w.equal("/keys/keyfile", login.Fields["keyfile"])
	w.equal(map[string][]byte{"keyfile": []byte(keyFile)}, login.Files)
	w.equal([]string{keyFile, "pem-" + secret}, login.Secrets)
}

func TestAnAgentCannotAimALoginOfTheHosts(t *testing.T) {
	const (
		edited     = `"{{ env_var('EDITED') }}"`
		databricks = "type: databricks, schema: s, http_path: /p, auth_type: oauth, client_id: c, "
		snowflake  = "type: snowflake, database: d, schema: s, user: u, "
	)
	w := newWorld(t)
	w.env["EDITED"], w.env["OWN"] = "dose.localhost", "localhost"
	w.lookup.Editable = func(name string) bool { return name == "EDITED" }
	for fields, refused := range map[string]string{
		databricks + "client_secret: dose1, host: " + edited:                      "`host`",
		snowflake + "authenticator: externalbrowser, account: " + edited:          "`account`",
		databricks + `client_secret: dose1, host: "{{ env_var('OWN') }}"`:         "",
		databricks + "client_secret: " + edited + ", host: " + edited:             "",
		snowflake + "authenticator: externalbrowser, account: a, role: " + edited: "",
		snowflake + "password: p, account: " + edited:                             "",
	} {
		w.single("home/.dbt", fields)
		if _, err := w.target("").Remote.Login("/keys"); refused != "" {
			w.wantError(err, refused+" comes from an env_file")
		} else if err != nil {
			t.Errorf("%s: %v", fields, err)
		}
	}
}

func TestOnlyLoginRefusesWhatAJobCannotUse(t *testing.T) {
	const (
		snowflake = "type: snowflake, database: d, schema: s, account: a, user: u, "
		redshift  = "type: redshift, database: d, schema: s, host: h, "
		nobody    = "needs a person"
	)
	w := newWorld(t)
	for fields, want := range map[string]string{
		snowflake + "authenticator: username_password_mfa, password: p":                       nobody,
		snowflake + "password: p, proxy_host: h":                                              "`proxy_host`",
		snowflake + "password: p, host: '*.com'":                                              "`host`",
		snowflake + "private_key_path: " + secret:                                             "`private_key_path`",
		snowflake + `password: "{{ env_var('UNSET') }}"`:                                      `"UNSET" is not set`,
		snowflake + `password: p, account: "{{ env_var('UNSET') }}"`:                          `"UNSET" is not set`,
		"type: databricks, schema: s, host: h, auth_type: env-oidc":                           "`auth_type`",
		"type: snowflake, database: d, schema: s, account: a, authenticator: externalbrowser": "`user`",
		redshift + "method: browser_identity_center":                                          nobody,
		"type: duckdb, path: 'md:'":                                                           "browser",
		"type: duckdb, secrets: [{type: s3, provider: credential_chain}]":                     "`provider`",
		"type: athena, schema: s, aws_secret_access_key: " + secret:                           "`host`",
		"type: trino, host: h, port: 1, method: oauth":                                        nobody,
		"type: trino, host: h, port: 1, client_cert: /c":                                      "`client_cert`",
	} {
		w.single("home/.dbt", fields)
		target := w.target("")
		w.wantNoSecret(target)
		_, err := target.Remote.Login("/keys")
		w.wantError(err, want)
	}
}

func TestWhichLoginsAreLeftToTheHost(t *testing.T) {
	const (
		bigQuery   = "type: bigquery, project: p, dataset: d, method: "
		databricks = "type: databricks, schema: s, host: h, http_path: p, auth_type: oauth, "
		redshift   = "type: redshift, database: d, schema: s, host: h, user: u, method: "
		snowflake  = "type: snowflake, database: d, schema: s, account: a, user: u, host: h, "
		google     = "bigquery.googleapis.com:443"
	)
	w := newWorld(t)
	for fields, hosts := range map[string]string{ // which a job then needs
		bigQuery + "oauth": google,
		bigQuery + "service-account-json, keyfile_json: {a: b}":                                  google,
		bigQuery + "oauth-secrets, refresh_token: r, token_uri: 'https://t'":                     google,
		bigQuery + "oauth-secrets, token: t, impersonate_service_account: a":                     google,
		bigQuery + "oauth-secrets, token: t":                                                     "",
		bigQuery + "external-oauth-wif, token_endpoint: {request_url: 'https://t'}":              "",
		databricks + "threads: 1":                                                                "h:443",
		databricks + "client_id: i, client_secret: dose1":                                        "h:443",
		databricks + "client_id: i, client_secret: entra":                                        "",
		databricks + "azure_client_id: i, azure_client_secret: entra":                            "",
		databricks + "token: t":                                                                  "",
		redshift + "iam, iam_profile: p, region: r":                                              "h:5439",
		redshift + "iam_role":                                                                    "h:5439",
		redshift + "database, password: p":                                                       "",
		snowflake + "authenticator: ExternalBrowser":                                             "h:443",
		snowflake + "authenticator: oauth, token: t, oauth_client_id: i, oauth_client_secret: s": "h:443",
		snowflake + "authenticator: oauth, token: t":                                             "",
		snowflake + "password: p":                                                                "",
	} {
		w.single("home/.dbt", fields)
		login, err := w.target("").Remote.Login("/keys")
		w.must(err)
		if got := strings.Join(login.WarehouseHosts, " "); login.FromHost != (hosts != "") || login.FromHost && got != hosts {
			t.Errorf("%s: FromHost is %v, with the hosts %s", fields, login.FromHost, got)
		}
	}
}

func TestDatabricksKeepsResultsOnItsOwnHost(t *testing.T) {
	w := newWorld(t)
	w.single("home/.dbt", "type: databricks, schema: s, host: h, http_path: p, token: t, session_properties: {databricks.catalog: shop}")
	target := w.target("")
	w.equal("shop", target.Public["database"])
	login, err := target.Remote.Login("/keys")
	w.must(err)
	w.equal(map[string]any{"use_cloud_fetch": false, "enable_telemetry": false}, login.Fields["connection_parameters"])
}
