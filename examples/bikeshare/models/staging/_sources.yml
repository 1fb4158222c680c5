# Seeds stand in for a loader. dbt can't tell that a seed fills a source, so each
# staging model names its seed in a `depends_on` comment, and sources have no tests.
sources:
  - name: operations
    description: The nightly export of the docking system.
    schema: "{{ target.schema }}"
    config:
      loaded_at_field: loaded_at
      # The sample rows are never reloaded, so they are allowed to be decades old.
      freshness:
        warn_after: {count: 18250, period: day}
        error_after: {count: 36500, period: day}
    tables:
      - name: raw_stations
        description: One row for each docking station.
      - name: raw_rides
        description: One row for each time a bike was unlocked.
        columns:
          - name: status
            description: "`completed`, or `cancelled` if the bike never left its dock."
      - name: raw_plans
        description: The current price list.
