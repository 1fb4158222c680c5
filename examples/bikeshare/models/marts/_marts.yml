models:
  - name: rides
    description: One row for each ride, with its stations and its fare.
    columns:
      - name: ride_id
        description: The ride's key.
        data_tests: [unique, not_null]
      - name: plan_name
        description: The plan that priced the ride.
        data_tests:
          - accepted_values:
              arguments:
                values: [single, day_pass, annual]
      - name: is_long_ride
        description: Whether the ride lasted at least `long_ride_minutes`.
      - name: fare
        description: What the rider paid, in euros.
        data_tests: [not_null]

  - name: station_activity
    description: Departures and arrivals at each station, unused stations included.
    columns:
      - name: station_id
        description: The station's key.
        data_tests: [unique]
      - name: net_bikes
        description: Arrivals less departures. A negative station needs restocking.

  - name: daily_revenue
    description: Rides and revenue for each day.
    columns:
      - name: ride_date
        description: The day on which the rides started.
        data_tests: [unique]
      - name: revenue
        description: The sum of the day's fares, in euros.
        data_tests: [positive]

unit_tests:
  - name: unused_station_counts_zero
    model: station_activity
    given:
      - input: ref('stg_stations')
        rows:
          - {station_id: 1}
          - {station_id: 2}
          - {station_id: 3}
      - input: ref('rides')
        rows:
          - {start_station_id: 1, end_station_id: 2}
          - {start_station_id: 1, end_station_id: 1}
    expect:
      rows:
        - {station_id: 1, departures: 2, arrivals: 1, net_bikes: -1}
        - {station_id: 2, departures: 0, arrivals: 1, net_bikes: 1}
        - {station_id: 3, departures: 0, arrivals: 0, net_bikes: 0}

exposures:
  - name: operations_dashboard
    label: Operations dashboard
    type: dashboard
    description: Where to move bikes tonight, and what the week earned.
    owner:
      name: Operations team
    depends_on:
      - ref('station_activity')
      - ref('daily_revenue')
