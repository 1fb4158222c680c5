package profile

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The keys below are those of each adapter's credentials class. The others
// that it has, such as a proxy's, are in keys.go, and stop a login.

func warehouseFor(adapter string, e *entry) warehouse {
	switch adapter {
	case "snowflake":
		return snowflake
	case "bigquery":
		return bigQuery
	case "databricks":
		return databricksFor(e)
	case "redshift":
		return redshift
	}
	return unknownWarehouse(e)
}

var snowflake = warehouse{
	required: keys("database schema"),
	public: keys(`account user warehouse role query_tag client_session_keep_alive connect_retries connect_timeout
		retry_on_database_errors retry_all reuse_connections platform_detection_timeout_seconds`),
	private: keys(`password authenticator private_key private_key_passphrase token oauth_client_id
		oauth_client_secret host port protocol insecure_mode s3_stage_vpce_dns_name
		workload_identity_provider workload_identity_entra_resource`),
	files:        keys("private_key_path"),
	placeholders: map[string]any{"account": placeholder, "user": placeholder, "password": placeholder},
	login:        snowflakeLogin,
}

func snowflakeLogin(l *login) {
	switch method := strings.ToLower(l.text("authenticator")); {
	case method == "externalbrowser":
		l.require("user")
		l.leaveToHost()
	case strings.HasPrefix(method, "https://"): // Okta, with a password
		l.url("authenticator", method)
	case method != "" && !keys("snowflake snowflake_jwt oauth jwt programmatic_access_token").has(method):
		l.interactive("this `authenticator`", "externalbrowser, a key pair or a programmatic access token")
	}
	if !l.fromHost && !slices.ContainsFunc(keys("password private_key private_key_path token"), l.has) {
		l.failf("there is no `private_key_path`, `private_key`, `token` or `password`")
	}
	l.require("account")
	account := strings.ReplaceAll(l.text("account"), "_", "-") + ".snowflakecomputing.com"
	if l.has("oauth_client_id") { // the token is refreshed at the account's own address
		l.host("account", account, 443)
		if l.text("authenticator") == "oauth" && l.has("oauth_client_secret") {
			l.leaveToHost()
		}
	}
	port := l.port(defaultPort(l.text("protocol")))
	if l.has("host") {
		l.host("host", l.text("host"), port)
	} else {
		l.host("account", account, port)
		l.hosts = append(l.hosts, "ocsp.snowflakecomputing.com:80") // the driver's check for revoked certificates
	}
}

var bigQuery = warehouse{
	aliases: map[string]string{
		"project": "database", "dataset": "schema", "retries": "job_retries",
		"timeout_seconds": "job_execution_timeout_seconds", "dataproc_region": "compute_region",
	},
	required: keys("database schema"), // without a project, dbt would ask gcloud
	public: keys(`execution_project quota_project location priority maximum_bytes_billed reservation
		job_retry_deadline_seconds job_retries job_creation_timeout_seconds job_execution_timeout_seconds
		job_link_info_level_log compute_region dataproc_cluster_name gcs_bucket submission_method`),
	private: keys(`method api_endpoint impersonate_service_account keyfile_json token refresh_token client_id
		client_secret token_uri workload_pool_provider_path service_account_impersonation_url token_endpoint
		dataproc_batch scopes`),
	files:        keys("keyfile"),
	placeholders: map[string]any{"method": "oauth-secrets", "token": placeholder},
	login:        bigQueryLogin,
}

func bigQueryLogin(l *login) {
	const tokens = "oauth2.googleapis.com:443" // fixed, so that a key file can't add a host
	method := l.text("method")
	switch method {
	case "oauth":
	case "service-account":
		l.require("keyfile")
		l.hosts = append(l.hosts, tokens)
	case "service-account-json":
		l.require("keyfile_json")
		l.hosts = append(l.hosts, tokens)
	case "oauth-secrets":
		if l.has("token_uri") {
			l.url("token_uri", l.text("token_uri"))
		}
	case "external-oauth-wif":
		l.tokenEndpoint()
		l.hosts = append(l.hosts, "sts.googleapis.com:443")
	default:
		l.failf("`method` must be oauth, service-account, service-account-json, oauth-secrets or external-oauth-wif")
	}
	if l.has("impersonate_service_account") || l.has("service_account_impersonation_url") {
		l.hosts = append(l.hosts, "iamcredentials.googleapis.com:443")
	}
	if bare := method == "oauth-secrets" && !l.has("refresh_token") && !l.has("impersonate_service_account"); !bare && method != "external-oauth-wif" {
		l.leaveToHost()
	}
	l.url("api_endpoint", cmp.Or(l.text("api_endpoint"), "bigquery.googleapis.com"))
}

var databricks = warehouse{
	aliases:  map[string]string{"catalog": "database"},
	required: keys("schema"),
	public:   keys("host http_path compute query_tags connect_retries connect_timeout retry_all connect_max_idle"),
	private: keys(`token client_id client_secret azure_client_id azure_client_secret auth_type
		oauth_redirect_url oauth_scopes session_properties connection_parameters`),
	placeholders: map[string]any{"host": placeholder + ".invalid", "http_path": placeholder, "token": placeholder},
	login:        databricksLogin,
}

// databricksFor also finds the catalogue where older profiles put it.
func databricksFor(e *entry) warehouse {
	w := databricks
	properties, _ := e.values["session_properties"].(map[string]any)
	if catalogue, ok := properties["databricks.catalog"].(string); ok {
		e.visible("session_properties")
		w.placeholders = maps.Clone(w.placeholders)
		w.placeholders["database"] = catalogue
	}
	return w
}

func databricksLogin(l *login) {
	switch secret := l.text("client_secret"); {
	case l.text("token") != "":
	case l.text("auth_type") != "oauth":
		l.failf("there is no `token`, and `auth_type` is not oauth")
	case l.text("azure_client_secret") == "" && (secret == "" || strings.HasPrefix(secret, "dose")): // the mark of Databricks' own secrets
		l.leaveToHost()
	default:
		l.hosts = append(l.hosts, "login.microsoftonline.com:443")
	}
	l.require("host", "http_path")
	l.url("host", l.text("host"))
	// Large results would otherwise come from cloud storage, on hosts that the
	// profile does not name.
	l.set("connection_parameters", map[string]any{"use_cloud_fetch": false, "enable_telemetry": false})
}

var redshift = warehouse{
	aliases:  postgresAliases,
	required: keys("database schema"),
	public: keys(`host user cluster_id region role autocreate db_groups ra3_node datasharing connect_timeout sslmode
		retries retry_all autocommit is_serverless serverless_work_group serverless_acct_id tcp_keepalive
		tcp_keepalive_idle tcp_keepalive_interval tcp_keepalive_count query_group allow_concurrent_drops
		drop_without_cascade`),
	private: keys(`method port password access_key_id secret_access_key iam_profile token_endpoint idc_region
		issuer_url idp_listen_port idc_client_display_name idp_response_timeout`),
	placeholders: map[string]any{"host": placeholder + ".invalid", "port": 5439, "user": placeholder, "password": placeholder},
	login:        redshiftLogin,
}

var redshiftRegion = regexp.MustCompile(`\.([a-z0-9-]+)\.redshift(-serverless)?\.amazonaws\.com$`)

func redshiftLogin(l *login) {
	host, port := l.text("host"), l.port(5439)
	l.fields["port"] = port
	switch l.text("method") {
	case "", "database":
		l.require("user", "password")
	case "iam", "iam_role":
		service, region := "redshift", l.text("region")
		if strings.Contains(host, "serverless") || l.get("is_serverless") == true {
			service = "redshift-serverless"
		}
		if m := redshiftRegion.FindStringSubmatch(host); m != nil {
			region = cmp.Or(region, m[1])
		}
		if region != "" { // else AWS's own files may give it
			l.host("region", service+"."+region+".amazonaws.com", 443)
		}
		l.leaveToHost()
	case "oauth_token_identity_center":
		l.tokenEndpoint()
	default:
		l.interactive("this `method`", "`method: database`, `iam` or `iam_role`")
	}
	l.host("host", host, port)
}
