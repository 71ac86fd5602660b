version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell # no locale, so British spelling passes
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocritic:
      disabled-checks:
        - ifElseChain
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,*testing.B,testing.TB"
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: var-naming
    usetesting:
      # t.Context is cancelled before cleanup functions run, and teardown needs a live one.
      context-background: false
  exclusions:
    generated: strict
    rules:
      - linters: [errcheck]
        text: 'Error return value of `(.*\.Close|os\.Remove(All)?)` is not checked'
      # These are deprecated for hosts, and are still what paddock is made of.
      - linters: [staticcheck]
        text: 'SA1019: "github\.com/paddock-run/paddock/[a-z/]+" is deprecated'
      - linters: [unparam]
        path: _test\.go
        text: always receives

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
