# Every setting, with a value that is not its default. Nothing connects to these hosts.
version: 1
project_dir: [project]
profiles_dir: profiles
profile: shop
target: dev
targets: [pg, ci]
read_target: reader
state_dir: kept
env_file: shop.env
timeout: 90
drain: 11s
log_level: error
format: json
allow_dirs: [packages]
data_dirs: [data]
base_manifest: manifest.json
env:
  allow: [REGION]
limits:
  sql_bytes: 2MiB
  default_rows: 21
  max_rows: 1001
  diff_models: 22
  result_bytes: 50000
  output_bytes: 17MiB
  memory: 3g
  execution_memory: 9GiB
  scratch: 513MiB
  cpus: 1.5
  processes: 514
  jobs: 5
  queue: 65
  snapshot_files: 100001
  snapshot_bytes: 4GiB
  cache_bytes: 515MiB
  records: 10001
pool:
  size: 0
  memory: 5GiB
  idle: 16m
engine:
  host: unix:///nonexistent/engine.sock
  runtime: runsc
image:
  dbt_version: "1.10"
  packages: ["pyarrow>=17,<20"]
  duckdb_extensions: [spatial]
  base: python:3.12-slim-bookworm
  ca_bundle: authorities.pem
  wheel_dir: wheels
postgres:
  allow_functions: [random]
  max_rows: 1000001
  max_bytes: 257MiB
egress:
  package_hub: https://hub.invalid
  package_hosts: [git.invalid]
  package_secrets: [DBT_ENV_SECRET_GIT]
  warehouse_hosts: ["*.results.invalid:8443"]
http:
  tokens:
    - name: ann
      sha256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
      projects: [project]
  origins: [https://dbtbox.invalid]
  tls_cert: cert.pem
  tls_key: key.pem
  body_bytes: 5MiB
  requests: 258
  sessions: 1002
  idle: 31m
