seeds:
  - name: raw_stations
    description: Sample rows for the source table of the same name.
  - name: raw_rides
    description: Sample rows for the source table of the same name, covering one week.
  - name: raw_plans
    description: Sample rows for the source table of the same name.
