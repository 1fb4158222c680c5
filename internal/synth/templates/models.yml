models:
<<- range .>>
  - name: <<.Name>>
    description: One row for each order of domain <<.Domain>>, built on <<index .Parents 0>>.
    columns:
      - name: id
        description: The order's key.
        data_tests: [unique]
      - name: segment
        description: The customer segment that placed the order.
      - name: amount
        description: The order's value, in whole currency units.
        data_tests: [not_null]
<<- end>>
