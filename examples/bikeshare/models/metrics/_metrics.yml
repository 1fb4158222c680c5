models:
  - name: calendar
    description: One row for each day of 2025. Metrics that look back in time need it.
    time_spine:
      standard_granularity_column: date_day
    columns:
      - name: date_day
        granularity: day

semantic_models:
  - name: rides
    model: ref('rides')
    defaults:
      agg_time_dimension: ride_date
    entities:
      - {name: ride, type: primary, expr: ride_id}
      - {name: station, type: foreign, expr: start_station_id}
    dimensions:
      - {name: ride_date, type: time, type_params: {time_granularity: day}}
      - {name: plan_name, type: categorical, description: The plan that priced the ride.}
      - {name: is_long_ride, type: categorical}
    measures:
      - {name: revenue, agg: sum, expr: fare}
      - {name: ride_count, agg: count, expr: ride_id}

  - name: stations
    model: ref('stg_stations')
    entities:
      - {name: station, type: primary, expr: station_id}
    dimensions:
      - {name: station_name, type: categorical}
      - {name: district, type: categorical, description: The district in which a ride starts.}

metrics:
  - name: revenue
    label: Revenue
    description: What riders paid, in euros.
    type: simple
    type_params:
      measure: revenue

  - name: ride_count
    label: Rides
    type: simple
    type_params:
      measure: ride_count

  - name: long_ride_share
    label: Share of long rides
    type: ratio
    type_params:
      numerator:
        name: ride_count
        alias: long_rides
        filter: "{{ Dimension('ride__is_long_ride') }}"
      denominator: ride_count

  - name: revenue_change
    label: Change in revenue since the day before
    type: derived
    type_params:
      expr: revenue - day_before
      metrics:
        - name: revenue
        - {name: revenue, alias: day_before, offset_window: 1 day}

saved_queries:
  - name: revenue_by_plan
    description: What each plan earns.
    query_params:
      metrics: [revenue, ride_count]
      group_by: ["Dimension('ride__plan_name')"]
