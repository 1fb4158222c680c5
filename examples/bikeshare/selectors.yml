selectors:
  - name: finance
    description: The finance models and everything they are built from.
    definition:
      method: tag
      value: finance
      parents: true
