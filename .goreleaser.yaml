# `make dist` runs this. It publishes nothing.
version: 2
project_name: dbtbox

builds:
  - main: ./cmd/dbtbox
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]

nfpms:
  - formats: [deb]
    maintainer: The dbtbox authors
    description: Runs dbt in throwaway containers, as an MCP server and a command line.
    license: Apache-2.0
    section: database
    suggests: [docker.io | docker-ce | podman]
    contents:
      - src: LICENSE
        dst: /usr/share/doc/dbtbox/copyright
        file_info: { mode: 0644 }

checksum:
  name_template: checksums.txt

changelog:
  disable: true

release:
  disable: true
