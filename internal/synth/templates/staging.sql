with source as (
    select * from {{ ref('<<index .Parents 0>>') }}
),

renamed as (
    select
        id,
        lower(segment) as segment,
        {{ to_units('amount_cents') }} as amount,
        created_on
    from source
    where amount_cents > 0
)

select * from renamed
