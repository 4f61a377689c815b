version: "2"
linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - funlen
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    funlen: {lines: 70, statements: -1}
    nolintlint: {require-explanation: true, require-specific: true}
    errcheck:
      # Output to a terminal or a log has nowhere to report its own failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|After|Sleep|NewTimer|NewTicker|Tick)$
          msg: the rules have no clock; pass the time in
    # Imports point one way: events <- domain <- projections <- controller <- adapters, app <- api <- service, client <- cli <- cmd.
    depguard:
      rules:
        everywhere:
          deny:
            - {pkg: github.com/argoproj, desc: Wakeline imports no Argo module}
        events:
          files: ["**/events/*.go", "**/shim/protocol/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        shim:
          files: ["**/shim/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/wakeline/wakeline/shim/protocol, github.com/creack/pty, golang.org/x/sys/unix]
        transfer:
          files: ["**/shim/protocol/transfer/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/wakeline/wakeline/events]
        domain:
          files: ["**/domain/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/wakeline/wakeline/domain
            - github.com/wakeline/wakeline/events
            - github.com/wakeline/wakeline/shim/protocol
            - net/mail
            - net/url
          deny:
            - {pkg: github.com/wakeline/wakeline, desc: the domain imports only events}
            - {pkg: k8s.io/client-go, desc: the domain does no I/O}
            - {pkg: github.com/jackc, desc: the domain does no I/O}
            - {pkg: os, desc: the domain does no I/O}
            - {pkg: net, desc: the domain does no I/O}
            - {pkg: context, desc: the domain does no I/O}
            - {pkg: crypto/rand, desc: the domain takes its seed from its input}
        history:
          files: ["**/domain/history/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/wakeline/wakeline/events, github.com/wakeline/wakeline/domain/history/legacy]
        legacy:
          files: ["**/domain/history/legacy/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/wakeline/wakeline/events]
        what-happened:
          files: ["**/projections/*.go", "**/api/dashboard/pages/*.go", "!**/outlook.go", "!$test"]
          deny:
            - {pkg: github.com/wakeline/wakeline/domain/workflow, desc: what has happened is read from domain/history}
        projections:
          files: ["**/projections/**", "!$test"]
          list-mode: lax
          allow: [github.com/wakeline/wakeline/domain, github.com/wakeline/wakeline/events, github.com/wakeline/wakeline/projections]
          deny:
            - {pkg: github.com/wakeline/wakeline, desc: projections import only the domain and events}
        dashboard:
          files: ["**/api/dashboard/pages/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/wakeline/wakeline/domain, github.com/wakeline/wakeline/events, github.com/wakeline/wakeline/projections]
          deny:
            - {pkg: github.com/wakeline/wakeline, desc: the dashboard renders what it is given}
        controller:
          files: ["**/controller/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/wakeline/wakeline/controller/memory
            - github.com/wakeline/wakeline/domain
            - github.com/wakeline/wakeline/events
            - github.com/wakeline/wakeline/projections
            - github.com/wakeline/wakeline/shim/protocol
          deny:
            - {pkg: github.com/wakeline/wakeline, desc: the controller declares the interfaces that it needs}
            - {pkg: k8s.io/client-go, desc: that is an adapter's}
            - {pkg: github.com/jackc, desc: that is an adapter's}
        adapters:
          files: ["**/adapters/**", "!$test"]
          deny:
            - {pkg: github.com/wakeline/wakeline/app, desc: adapters know nothing above the controller}
            - {pkg: github.com/wakeline/wakeline/api, desc: adapters know nothing above the controller}
            - {pkg: github.com/wakeline/wakeline/service, desc: adapters know nothing above the controller}
            - {pkg: github.com/wakeline/wakeline/cli, desc: adapters know nothing above the controller}
        app:
          files: ["**/app/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/wakeline/wakeline/access
            - github.com/wakeline/wakeline/controller
            - github.com/wakeline/wakeline/domain
            - github.com/wakeline/wakeline/events
            - github.com/wakeline/wakeline/projections
            - github.com/wakeline/wakeline/replay
            - github.com/wakeline/wakeline/shim/protocol
          deny:
            - {pkg: github.com/wakeline/wakeline, desc: the use cases declare the interfaces that they need}
            - {pkg: net/http, desc: a use case knows no protocol}
            - {pkg: k8s.io/client-go, desc: that is an adapter's}
            - {pkg: github.com/jackc, desc: that is an adapter's}
        doors:
          files: ["**/api/*.go", "**/api/**/*.go", "!**/api/dashboard/pages/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/wakeline/wakeline/api
            - github.com/wakeline/wakeline/app
            - github.com/wakeline/wakeline/access
            - github.com/wakeline/wakeline/domain/expression
            - github.com/wakeline/wakeline/domain/pod
            - github.com/wakeline/wakeline/domain/spec
            - github.com/wakeline/wakeline/events
            - github.com/wakeline/wakeline/projections
            - github.com/wakeline/wakeline/shim/protocol
          deny:
            - {pkg: github.com/wakeline/wakeline, desc: a front door calls app and takes only types from below it}
            - {pkg: github.com/jackc, desc: that is an adapter's}
        clients:
          files: ["**/api/wire/*.go", "**/client/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/wakeline/wakeline/api/wire
            - github.com/wakeline/wakeline/domain/expression
            - github.com/wakeline/wakeline/domain/history
            - github.com/wakeline/wakeline/domain/spec
            - github.com/wakeline/wakeline/events
            - github.com/wakeline/wakeline/projections
          deny:
            - {pkg: github.com/wakeline/wakeline, desc: a client links nothing of the server}
  exclusions:
    rules:
      - {path-except: ^(events|domain|projections|api/dashboard/pages)/, linters: [forbidigo]}
      - {path: _test\.go$, linters: [forbidigo]}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
