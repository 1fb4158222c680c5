with fares as (
    select * from {{ ref('int_ride_fares') }}
),

stations as (
    select * from {{ ref('stg_stations') }}
),

final as (
    select
        fares.ride_id,
        fares.bike_id,
        fares.plan_name,
        fares.start_station_id,
        origin.station_name as start_station_name,
        fares.end_station_id,
        destination.station_name as end_station_name,
        fares.started_at,
        cast(fares.started_at as date) as ride_date,
        fares.duration_minutes,
        fares.duration_minutes >= {{ var('long_ride_minutes') }} as is_long_ride,
        {{ cents_to_euros('fares.fare_cents') }} as fare
    from fares
    left join stations as origin on fares.start_station_id = origin.station_id
    left join stations as destination on fares.end_station_id = destination.station_id
)

select * from final
