"""A project small enough to work out by hand, with the same metrics in each of dbt's two YAMLs."""

import shutil

from workshop import Workshop

MODELS = {
    "orders": """
select id, buyer, store, amount, cast(placed as timestamp) as placed_at,
    cast(placed as date) as sold_on
from (values
    (1, 'a', 1, '2025-01-30 09:00:00', 10),
    (2, 'b', 2, '2025-01-31 23:30:00', 20),
    (3, 'a', 1, '2025-02-01 10:00:00', 30),
    (4, 'c', 2, '2025-02-03 12:00:00', 40)
) as t (id, buyer, store, placed, amount)""",
    "stores": "select * from (values (1, 'Oslo'), (2, 'Bergen')) as t (store, city)",
    "visits": """
select id, buyer, cast(seen as date) as seen_on
from (values (1, 'a', '2025-01-29'), (2, 'b', '2025-01-20'), (3, 'd', '2025-01-30'),
    (4, 'c', '2025-02-03')) as t (id, buyer, seen)""",
    "days": """
select cast(d as date) as date_day, case when d < '2025-02-02' then 'early' else 'late' end as term
from generate_series(timestamp '2025-01-28', timestamp '2025-02-04', interval 1 day) as t (d)""",
}

COMMON = """
models:
  - name: days
    time_spine: {standard_granularity_column: date_day, custom_granularities: [{name: term}]}
    columns: [{name: date_day, granularity: day}, {name: term}]
saved_queries:
  - name: best_day
    query_params:
      metrics: [sales]
      group_by: ["TimeDimension('metric_time', 'day')"]
      where: ["{{ Dimension('store__city') }} = 'Oslo'"]
      order_by: ["Metric('sales').descending(True)"]
      limit: 1
"""

OLDER = """
semantic_models:
  - name: orders
    model: ref('orders')
    defaults: {agg_time_dimension: sold_on}
    entities:
      - {name: sale, type: primary, expr: id}
      - {name: buyer, type: foreign}
      - {name: store, type: foreign}
    dimensions:
      - {name: sold_on, type: time, type_params: {time_granularity: day}}
      - {name: placed_at, type: time, type_params: {time_granularity: hour}}
    measures:
      - {name: sales, agg: sum, expr: amount}
      - {name: hourly_sales, agg: sum, expr: amount, agg_time_dimension: placed_at}
      - {name: sold, agg: count, expr: id}
      - {name: typical, agg: percentile, expr: amount, agg_params: {percentile: 0.5}}
      - name: closing
        agg: sum
        expr: amount
        non_additive_dimension: {name: sold_on, window_choice: max, window_groupings: [store]}
  - name: stores
    model: ref('stores')
    entities: [{name: store, type: primary}]
    dimensions: [{name: city, type: categorical, description: Where it is.}]
  - name: visits
    model: ref('visits')
    defaults: {agg_time_dimension: seen_on}
    entities: [{name: visit, type: primary, expr: id}, {name: buyer, type: foreign}]
    dimensions: [{name: seen_on, type: time, type_params: {time_granularity: day}}]
    measures: [{name: visited, agg: count, expr: id}]
metrics:
  - {name: sales, label: Sales, type: simple, type_params: {measure: sales}}
  - {name: hourly_sales, label: a, type: simple, type_params: {measure: hourly_sales}}
  - {name: sold, label: b, type: simple, type_params: {measure: sold}}
  - {name: typical, label: c, type: simple, type_params: {measure: typical}}
  - {name: closing, label: d, type: simple, type_params: {measure: closing}}
  - name: oslo_sales
    label: e
    type: simple
    type_params: {measure: sales}
    filter: "{{ Dimension('store__city') }} = 'Oslo'"
  - name: padded
    label: f
    type: simple
    type_params: {measure: {name: sales, join_to_timespine: true, fill_nulls_with: 0}}
  - {name: average, label: g, type: ratio, type_params: {numerator: sales, denominator: sold}}
  - name: growth
    label: h
    type: derived
    type_params:
      expr: sales - earlier
      metrics: [sales, {name: sales, alias: earlier, offset_window: 1 day}]
  - name: recent
    label: i
    type: cumulative
    type_params: {measure: sales, cumulative_type_params: {window: 2 days, period_agg: last}}
  - name: to_date
    label: j
    type: cumulative
    type_params: {measure: sales, cumulative_type_params: {grain_to_date: month}}
  - name: converted
    label: k
    type: conversion
    type_params:
      conversion_type_params:
        {entity: buyer, base_measure: visited, conversion_measure: sold, window: 2 days}
"""

NEWER = """
models:
  - name: orders
    semantic_model: true
    agg_time_dimension: sold_on
    columns:
      - {name: id, entity: {name: sale, type: primary}}
      - {name: buyer, entity: foreign}
      - {name: store, entity: foreign}
      - {name: sold_on, granularity: day, dimension: {type: time}}
      - {name: placed_at, granularity: hour, dimension: {type: time}}
    metrics:
      - {name: sales, label: Sales, agg: sum, expr: amount}
      - {name: hourly_sales, agg: sum, expr: amount, agg_time_dimension: placed_at}
      - {name: sold, agg: count, expr: id}
      - {name: typical, agg: percentile, expr: amount, percentile: 0.5}
      - name: closing
        agg: sum
        expr: amount
        non_additive_dimension: {name: sold_on, window_agg: max, group_by: [store]}
      - name: oslo_sales
        agg: sum
        expr: amount
        filter: "{{ Dimension('store__city') }} = 'Oslo'"
      - {name: padded, agg: sum, expr: amount, join_to_timespine: true, fill_nulls_with: 0}
  - name: stores
    semantic_model: true
    columns:
      - {name: store, entity: primary}
      - {name: city, dimension: {type: categorical, description: Where it is.}}
  - name: visits
    semantic_model: true
    agg_time_dimension: seen_on
    columns:
      - {name: id, entity: {name: visit, type: primary}}
      - {name: buyer, entity: foreign}
      - {name: seen_on, granularity: day, dimension: {type: time}}
    metrics: [{name: visited, agg: count, expr: id, hidden: true}]
metrics:
  - {name: average, type: ratio, numerator: sales, denominator: sold}
  - name: growth
    type: derived
    expr: sales - earlier
    input_metrics: [sales, {name: sales, alias: earlier, offset_window: 1 day}]
  - {name: recent, type: cumulative, input_metric: sales, window: 2 days, period_agg: last}
  - {name: to_date, type: cumulative, input_metric: sales, grain_to_date: month}
  - name: converted
    type: conversion
    calculation: conversion_rate
    entity: buyer
    base_metric: visited
    conversion_metric: sold
    window: 2 days
"""

YAMLS = {"older": OLDER, "newer": NEWER}


def tills(root, yaml):
    """Return the project, with nothing built."""
    shop = Workshop(root)
    shutil.rmtree(root)
    shop.write("dbt_project.yml", "name: tills\nprofile: bikeshare")
    for name, sql in MODELS.items():
        shop.write(f"models/{name}.sql", "{{ config(materialized='table') }}" + sql)
    shop.write("models/common.yml", COMMON)
    shop.write("models/metrics.yml", YAMLS[yaml])
    shop.sql("select 1")
    return shop
