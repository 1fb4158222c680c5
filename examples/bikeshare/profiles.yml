bikeshare:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: bikeshare.duckdb
      threads: 4
