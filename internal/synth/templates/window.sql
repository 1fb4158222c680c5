with base as (
    select * from {{ ref('<<index .Parents 0>>') }}
),

totals as (
    select segment, sum(amount) as segment_amount
    from base
    group by segment
),

ranked as (
    select
        base.*,
        totals.segment_amount,
        row_number() over (partition by base.segment order by base.amount desc, base.id) as segment_rank
    from base
    inner join totals on base.segment = totals.segment
)

select * from ranked
