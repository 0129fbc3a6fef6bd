version: "2"
run:
  allow-parallel-runners: true
  build-tags: [agents, compat, manual, failover, mutation]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Scripted steps must fit the client's signatures.
      - {path: client/.*_test\.go, linters: [unparam]}
formatters:
  enable:
    - gofmt
