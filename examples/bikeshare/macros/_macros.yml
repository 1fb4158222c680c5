macros:
  - name: cents_to_euros
    description: Turns an amount in cents into euros with two decimals.
    arguments:
      - name: cents
        type: string
        description: A SQL expression.
  - name: count_rows
    description: Logs how many rows a model has. Call it with `run-operation`.
    arguments:
      - name: model_name
        type: string
        description: The model to count.
