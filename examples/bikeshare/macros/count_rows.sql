{% macro count_rows(model_name='rides') %}
    {% set result = run_query('select count(*) from ' ~ ref(model_name)) %}
    {% do log(model_name ~ ' has ' ~ result[0][0] ~ ' rows', info=true) %}
{% endmacro %}
