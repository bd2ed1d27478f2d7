version: "2"

run:
  build-tags: [realparts, engines]

issues:
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [firn]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, intrange, misspell, modernize, nolintlint, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      # Imports point down: cmd, broker, tiering, then ingest, cache and meta, then internal.
      rules:
        ground:
          files: ["**/internal/config/**", "**/internal/telemetry/**", "**/internal/vfs/**"]
          deny:
            - {pkg: firn/broker}
            - {pkg: firn/tiering}
            - {pkg: firn/ingest}
            - {pkg: firn/cache}
            - {pkg: firn/meta}
        ingest:
          files: ["**/ingest/**"]
          deny: [{pkg: firn/broker}, {pkg: firn/tiering}, {pkg: firn/cache}, {pkg: firn/meta}]
        cache:
          files: ["**/cache/**"]
          deny: [{pkg: firn/broker}, {pkg: firn/tiering}, {pkg: firn/ingest}, {pkg: firn/meta}]
        meta:
          files: ["**/meta/**"]
          deny: [{pkg: firn/broker}, {pkg: firn/tiering}, {pkg: firn/ingest}, {pkg: firn/cache}]
        tiering:
          files: ["**/tiering/**"]
          deny: [{pkg: firn/broker}]
        s3-sdks:
          files: ["!**/tiering/bucket/**"]
          deny:
            - {pkg: github.com/aws, desc: only tiering/bucket talks to an S3 SDK}
            - {pkg: github.com/minio, desc: only tiering/bucket talks to an S3 SDK}
        state:
          files: ["!**/meta/**"]
          deny:
            - {pkg: github.com/dgraph-io, desc: only meta uses Badger}
            - {pkg: github.com/hashicorp/raft, desc: only meta uses Raft}
