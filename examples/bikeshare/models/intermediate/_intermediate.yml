models:
  - name: int_ride_fares
    description: Each ride, priced by its plan.
    columns:
      - name: fare_cents
        description: The unlock fee, plus the minutes beyond those included.
