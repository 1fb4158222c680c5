with stations as (
    select * from {{ ref('stg_stations') }}
),

rides as (
    select * from {{ ref('rides') }}
),

outbound as (
    select start_station_id as station_id, count(*) as departures
    from rides
    group by start_station_id
),

inbound as (
    select end_station_id as station_id, count(*) as arrivals
    from rides
    group by end_station_id
),

counted as (
    select
        stations.station_id,
        stations.station_name,
        stations.district,
        coalesce(outbound.departures, 0) as departures,
        coalesce(inbound.arrivals, 0) as arrivals
    from stations
    left join outbound on stations.station_id = outbound.station_id
    left join inbound on stations.station_id = inbound.station_id
)

select
    *,
    arrivals - departures as net_bikes
from counted
