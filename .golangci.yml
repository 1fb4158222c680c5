version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unparam
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # unchecked Close, Flush, Remove and Fprint

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/dbtbox/dbtbox

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  build-tags: [dbt2, kubernetes, metrics, plain]
  allow-parallel-runners: true
