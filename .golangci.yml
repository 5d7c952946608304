version: "2"

run:
  build-tags: [lab, bench, demo]
  timeout: 15m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    gocognit:
      min-complexity: 25
    misspell:
      mode: default
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        parts-never-import-jobs:
          files:
            - "**/internal/{finding,imageref,distro,scrub,classify,remedy,logs,textfile,workload,cluster,credentials,caller,aws,registry,node,cri,report}/**"
            - "!$test"
          deny:
            - { pkg: github.com/surepull/surepull/internal/cli, desc: imports point from jobs to parts }
            - { pkg: github.com/surepull/surepull/internal/explain, desc: imports point from jobs to parts }
            - { pkg: github.com/surepull/surepull/internal/check, desc: imports point from jobs to parts }
            - { pkg: github.com/surepull/surepull/internal/doctor, desc: imports point from jobs to parts }
            - { pkg: github.com/surepull/surepull/internal/keep, desc: imports point from jobs to parts }
            - { pkg: github.com/surepull/surepull/internal/ecrprovider, desc: imports point from jobs to parts }
            - { pkg: github.com/surepull/surepull/internal/install, desc: imports point from jobs to parts }
            - { pkg: github.com/surepull/surepull/internal/addon, desc: imports point from jobs to parts }
            - { pkg: github.com/surepull/surepull/internal/mirror, desc: imports point from jobs to parts }
            - { pkg: github.com/surepull/surepull/internal/controller, desc: imports point from jobs to parts }
        judging-does-no-io:
          files: ["**/internal/{finding,imageref,distro,scrub,classify,remedy}/**", "!$test"]
          deny:
            - { pkg: os/exec, desc: judging does no I/O }
            - { pkg: k8s.io/client-go, desc: judging does no I/O }
            - { pkg: github.com/aws/aws-sdk-go-v2, desc: judging does no I/O }
        finding-stands-alone:
          files: ["**/internal/finding/**", "!$test"]
          deny:
            - { pkg: github.com/surepull/surepull, desc: everything imports finding }
        credentials-ignores-node:
          files: ["**/internal/credentials/**", "!$test"]
          deny:
            - { pkg: github.com/surepull/surepull/internal/node, desc: node imports credentials }
        product-ignores-tests:
          files: ["**/internal/**", "**/cmd/**", "!$test"]
          deny:
            - { pkg: github.com/surepull/surepull/test, desc: the lab stays out of the binary }
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/surepull/surepull]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
