-- depends_on: {{ ref('raw_rides') }}

with source as (
    select * from {{ source('operations', 'raw_rides') }}
),

renamed as (
    select
        id as ride_id,
        bike_id,
        plan_id,
        start_station_id,
        end_station_id,
        started_at,
        ended_at,
        cast(extract(epoch from ended_at - started_at) / 60 as integer) as duration_minutes
    from source
    where status <> 'cancelled'
)

select * from renamed
