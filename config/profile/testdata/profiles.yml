shared: &postgres
  type: postgres
  host: db.example.com
  port: "{{ env_var('PG_PORT', '5432') | as_number }}"
  user: ada
  pass: "{{ env_var('PASSWORD') }}"
  dbname: shop
  schema: analytics

shop:
  target: "{{ env_var('STAGE', 'local') }}"
  outputs:
    local:
      type: duckdb
      path: data/shop.duckdb
      threads: 4
      extensions: [icu, {name: h3, repo: community}]
      settings: {TimeZone: UTC, temp_directory: /var/spill}
      config_options: {access_mode: read_write}
      attach:
        - {path: raw.duckdb, alias: landing, read_only: yes}
    postgres:
      <<: *postgres
      schema: café
      sslmode: verify-full
      sslrootcert: ~/key.json
      role: reader
    snowflake:
      type: snowflake
      account: My_Org-acct
      user: ada
      private_key_path: ~/key.json
      private_key_passphrase: "{{ env_var('PASSWORD') }}"
      database: shop
      schema: analytics
      warehouse: small
    bigquery:
      type: bigquery
      method: service-account
      keyfile: ~/key.json
      project: shop
      dataset: analytics
      timeout_seconds: 30
    databricks:
      type: databricks
      host: https://dbc-1.cloud.databricks.com/
      http_path: /sql/1.0/warehouses/1
      token: "{{ env_var('PASSWORD') }}"
      catalog: shop
      schema: analytics
    redshift:
      type: redshift
      method: iam
      host: shop.1.eu-west-1.redshift-serverless.amazonaws.com
      port: 5439
      user: ada
      access_key_id: AKIAEXAMPLE
      secret_access_key: "{{ env_var('PASSWORD') }}"
      dbname: shop
      schema: analytics
    motherduck:
      type: duckdb
      path: "md:shop?motherduck_token={{ env_var('PASSWORD') }}"
    lake:
      type: duckdb
      external_root: s3://shop/marts
      secrets:
        - {type: s3, region: eu-west-1, key_id: AKIAEXAMPLE, secret: "{{ env_var('PASSWORD') }}"}
    trino:
      type: trino
      method: ldap
      host: trino.example.com
      port: 8443
      user: ada
      password: "{{ env_var('PASSWORD') }}"
      database: shop
      schema: analytics
      http_headers: {Authorization: "{{ env_var('PASSWORD') }}"}
