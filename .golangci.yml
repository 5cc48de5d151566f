version: "2"
run:
  build-tags: [realmodel]
  timeout: 15m
linters:
  default: standard
  enable: [bodyclose, errorlint, exhaustive, gocritic, gocyclo, misspell, modernize, nilerr, revive, unconvert, unparam]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocyclo:
      min-complexity: 22
    staticcheck:
      dot-import-whitelist: [github.com/usher/usher/ushertest]
  exclusions:
    presets: [std-error-handling]
    rules:
      - { path: _test\.go, linters: [revive], text: dot-imports }
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/usher/usher]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
