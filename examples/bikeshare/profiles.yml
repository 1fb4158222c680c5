bikeshare:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: bikeshare.duckdb
      threads: 4
    prod:
      type: duckdb
      path: bikeshare.duckdb
      schema: prod
      threads: 4
