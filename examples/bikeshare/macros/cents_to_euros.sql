{% macro cents_to_euros(cents) -%}
    cast(({{ cents }}) / 100.0 as numeric(10, 2))
{%- endmacro %}
