with rides as (
    select * from {{ ref('stg_rides') }}
),

plans as (
    select * from {{ ref('stg_plans') }}
),

metered as (
    select
        rides.*,
        plans.plan_name,
        plans.unlock_fee_cents,
        plans.per_minute_cents,
        greatest(rides.duration_minutes - plans.included_minutes, 0) as billed_minutes
    from rides
    inner join plans on rides.plan_id = plans.plan_id
)

select
    *,
    unlock_fee_cents + billed_minutes * per_minute_cents as fare_cents
from metered
