version: "2"

run:
  timeout: 30m

linters:
  default: none
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errcheck
    - errorlint
    - exhaustive
    - gocritic
    - govet
    - ineffassign
    - misspell
    - modernize
    - nolintlint
    - revive
    - staticcheck
    - unconvert
    - unparam
    - unused
    - usestdlibvars
  settings:
    depguard:
      rules:
        pure:
          files:
            - "**/internal/{model,plan,analysis}/**"
            - "!**/internal/analysis/preview/previewtest/**"
            - "!$test"
          deny:
            - {pkg: k8s.io/client-go, desc: this package decides and does no I/O}
            - {pkg: sigs.k8s.io/controller-runtime, desc: this package decides and does no I/O}
            - {pkg: net/http, desc: this package decides and does no I/O}
            - {pkg: os, desc: this package decides and does no I/O}
            - {pkg: rollcall.dev/rollcall/internal/files, desc: this package decides and does no I/O}
            - {pkg: rollcall.dev/rollcall/internal/kube, desc: this package decides and does no I/O}
            - {pkg: rollcall.dev/rollcall/internal/controller, desc: this package decides and does no I/O}
            - {pkg: rollcall.dev/rollcall/internal/cli, desc: this package decides and does no I/O}
        installable:
          files:
            - $all
            - "!**/sandbox/{cmd,internal,conformance,eligibility,test}/**"
          deny:
            - {pkg: k8s.io/kubernetes, desc: "it needs replace directives, which break go install; only the sandbox module imports it"}
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - rollcall.dev/rollcall

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
