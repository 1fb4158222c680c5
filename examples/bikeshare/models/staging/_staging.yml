models:
  - name: stg_stations
    description: One row for each docking station.
    columns:
      - name: station_id
        description: The station's key.
        data_tests: [unique, not_null]
      - name: dock_count
        description: How many bikes the station holds.
        data_tests: [positive]

  - name: stg_rides
    description: One row for each ride that was not cancelled.
    columns:
      - name: ride_id
        description: The ride's key.
        data_tests: [unique, not_null]
      - name: start_station_id
        data_tests:
          - relationships:
              arguments:
                to: ref('stg_stations')
                field: station_id
      - name: duration_minutes
        description: Minutes from unlocking the bike to docking it.

  - name: stg_plans
    description: One row for each price plan.
    columns:
      - name: plan_id
        description: The plan's key.
        data_tests: [unique, not_null]
      - name: included_minutes
        description: Minutes of each ride that are free.
