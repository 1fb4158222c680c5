{{ config(materialized='table') }}

with <<range $i, $parent := .Parents>>input_<<$i>> as (
    select * from {{ ref('<<$parent>>') }}
),

<<end>>joined as (
    select
        input_0.id,
        input_0.segment,
        input_0.amount<<range $i, $_ := .Parents>><<if $i>> + coalesce(input_<<$i>>.amount, 0)<<end>><<end>> as amount,
        greatest(input_0.created_on, input_1.created_on) as created_on
    from input_0
<<- range $i, $_ := .Parents>><<if $i>>
    left join input_<<$i>> on input_0.id = input_<<$i>>.id
<<- end>><<end>>
)

select * from joined
