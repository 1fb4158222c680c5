-- depends_on: {{ ref('raw_stations') }}

with source as (
    select * from {{ source('operations', 'raw_stations') }}
),

renamed as (
    select
        id as station_id,
        name as station_name,
        district,
        docks as dock_count
    from source
)

select * from renamed
