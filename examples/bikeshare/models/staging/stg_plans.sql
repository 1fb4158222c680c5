-- depends_on: {{ ref('raw_plans') }}

with source as (
    select * from {{ source('operations', 'raw_plans') }}
),

renamed as (
    select
        id as plan_id,
        name as plan_name,
        unlock_fee_cents,
        per_minute_cents,
        included_minutes
    from source
)

select * from renamed
