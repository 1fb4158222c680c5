name: bikeshare
version: "1.0.0"
profile: bikeshare

# Generic tests take their parameters under `arguments` by default from 1.10.8.
require-dbt-version: ">=1.10.8"

flags:
  send_anonymous_usage_stats: false

vars:
  long_ride_minutes: 45

models:
  bikeshare:
    staging:
      +materialized: view
      +tags: [staging]
    intermediate:
      +materialized: ephemeral
    marts:
      +materialized: table
      +tags: [marts]
