{{ config(materialized='incremental', unique_key='ride_date', tags=['finance']) }}

with fares as (
    select * from {{ ref('int_ride_fares') }}
    {% if is_incremental() %}
    -- The last day may have been incomplete, so it is counted again.
    where started_at >= (select coalesce(max(ride_date), date '1970-01-01') from {{ this }})
    {% endif %}
),

daily as (
    select
        cast(started_at as date) as ride_date,
        count(*) as ride_count,
        sum(fare_cents) as revenue_cents
    from fares
    group by 1
)

select
    ride_date,
    ride_count,
    {{ cents_to_euros('revenue_cents') }} as revenue
from daily
