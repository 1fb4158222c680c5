snapshots:
  - name: plan_history
    description: Each plan's prices over time.
    relation: ref('stg_plans')
    config:
      unique_key: plan_id
      strategy: check
      check_cols: [unlock_fee_cents, per_minute_cents, included_minutes]
