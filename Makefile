PREFIX ?= /usr/local

GOLANGCI_LINT_VERSION := v2.15.0

# The system's Python comes first, as a version manager's may change from one folder to the next.
PYTHON ?= $(shell for p in /usr/bin/python3 python3; do \
	$$p -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)

VENV          := $(CURDIR)/.tools/venv
GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
RUFF_CONFIG   := --config images/worker/pyproject.toml
UV_COMPILE    := "$(VENV)/bin/uv" pip compile --quiet --python-version 3.11 --python-platform linux \
	--no-annotate --custom-compile-command 'make lock'

export DO_NOT_TRACK := 1

.PHONY: help setup build test lint demo docs bench soak conformance install lock

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' Makefile

setup: build ## Leave a running engine, the job image and bin/dbtbox
	@images/setup/engine.sh
	@images/setup/base.sh python:3.11-slim-bookworm dbtbox-base:bookworm
	bin/dbtbox image build

build: ## Build bin/dbtbox
	CGO_ENABLED=0 go build -o bin/dbtbox ./cmd/dbtbox

# Two packages at a time: each of them starts containers that run dbt.
test: setup .tools/venv/installed ## Run every test, against a real engine and real dbt
	go test -race -timeout 20m -p 2 ./...
	cd images/worker && "$(VENV)/bin/python" -m pytest -q

lint: $(GOLANGCI_LINT) .tools/venv/installed ## Check the Go and Python sources
	go vet ./...
	$(GOLANGCI_LINT) run ./...
	"$(VENV)/bin/ruff" check $(RUFF_CONFIG) .
	"$(VENV)/bin/ruff" format --check $(RUFF_CONFIG) .
	cd images/worker && "$(VENV)/bin/mypy" --strict dbtbox_worker ../layers

demo: setup ## Show dbtbox at work on the example project
	go run ./cmd/dbtbox/demo

docs: ## Regenerate the tool reference
	go test ./runner/tools -run TestDocs -update

BENCH ?= .
bench: setup .tools/peers/installed ## Measure dbtbox beside other servers and plain dbt; BENCH=regexp picks some
	go test ./cmd/dbtbox/bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 -args -out "$(CURDIR)/.tools/bench" $(BENCH_FLAGS)

soak: setup ## Load a server with 50 clients and 1,000 jobs, while containers and a private engine are killed
	go test ./cmd/dbtbox/soak -run TestSoak -count 1 -v -timeout 0 -args -full

conformance: setup ## Drive both transports with the official TypeScript SDK and conformance suite
	cmd/dbtbox/conformance/run.sh "$(CURDIR)/.tools/conformance"

install: build ## Install dbtbox in PREFIX/bin (under DESTDIR, if set)
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/dbtbox "$(DESTDIR)$(PREFIX)/bin/dbtbox"

lock: .tools/venv/installed ## Regenerate the Python locks; UPGRADE=1 moves every pin
	cd images && $(UV_COMPILE) $(if $(UPGRADE),--upgrade) --excludes requirements-excluded.txt \
		--output-file requirements.txt requirements.in
	cd images && $(UV_COMPILE) $(if $(UPGRADE),--upgrade) --constraints requirements.txt \
		--output-file requirements-dev.txt requirements-dev.in

$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

.tools/venv/installed: images/requirements.txt images/requirements-dev.txt
	$(or $(PYTHON),$(error Python 3.11 or newer is needed, with its venv module (on Debian, python3-venv))) -m venv --clear "$(VENV)"
	"$(VENV)/bin/pip" install --quiet --no-deps --no-compile $(addprefix -r ,$^)
	touch $@

.tools/peers/installed: .tools/venv/installed cmd/dbtbox/bench/peers.sh
	cmd/dbtbox/bench/peers.sh "$(VENV)/bin/uv" "$(PYTHON)" "$(CURDIR)/$(@D)"
