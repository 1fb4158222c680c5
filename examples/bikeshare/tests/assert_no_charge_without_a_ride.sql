-- Nobody pays for a bike that never left its dock.
select ride_id, duration_minutes, fare
from {{ ref('rides') }}
where duration_minutes = 0 and fare > 0
