synth:
  target: <<printf "%q" .>>
  outputs:
    <<printf "%q" .>>:
      type: duckdb
      path: synth.duckdb
      threads: 4
