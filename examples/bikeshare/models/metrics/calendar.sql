{{ config(materialized='table') }}

select cast(calendar_day as date) as date_day
from generate_series(timestamp '2025-01-01', timestamp '2025-12-31', interval '1 day') as days (calendar_day)
