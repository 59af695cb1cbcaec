version: "2"

run:
  build-tags: [stack]
  allow-serial-runners: true

linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nolintlint, revive, unconvert]
  settings:
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,*testing.B,testing.TB"
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: time-naming
        - name: var-naming
    staticcheck:
      # The defaults, without the style suggestions (QF) and the ban on errors
      # that begin with a name such as RocketMQ (ST1005).
      checks: [all, "-QF*", -ST1000, -ST1003, -ST1005, -ST1016, -ST1020, -ST1021, -ST1022]
  exclusions:
    presets: [std-error-handling] # unchecked Close, Flush, Fprint and Remove

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
