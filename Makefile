PREFIX ?= /usr/local

GOLANGCI_LINT_VERSION := 2.12.2
GORELEASER_VERSION    := 2.11.2
KUBERNETES_VERSION    := 1.34.3
HELM_VERSION          := 4.2.0
APIDIFF_VERSION       := 0.0.0-20261211212107-2c960c75c82f

# The commit of the last release.
RELEASED := c370721

# The system's Python comes first, as a version manager's may change from one folder to the next.
PYTHON ?= $(shell for p in /usr/bin/python3 python3; do \
	$$p -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)

VENV          := $(CURDIR)/.tools/venv
GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint
GORELEASER    := .tools/goreleaser-$(GORELEASER_VERSION)/bin/goreleaser
APIDIFF       := .tools/apidiff-$(APIDIFF_VERSION)/bin/apidiff
KUBERNETES    := .tools/kubernetes-$(KUBERNETES_VERSION)/bin/kubelet
RELEASED_SRC  := .tools/source-$(RELEASED)
RELEASED_BIN  := .tools/dbtbox-$(RELEASED)
RUFF_CONFIG   := --config images/worker/pyproject.toml
UV_COMPILE    := "$(VENV)/bin/uv" pip compile --quiet --python-version 3.11 --python-platform linux \
	--no-annotate --custom-compile-command 'make lock'

export DO_NOT_TRACK := 1
# Without bytecode, each import of dbt takes ten seconds more.
unexport PYTHONDONTWRITEBYTECODE
export PYTHONPYCACHEPREFIX := $(CURDIR)/.tools/pycache

.PHONY: help setup build test test-go test-worker test-partial test-review test-metrics test-corpus test-profiles test-matrix test-gvisor test-podman test-adapters test-plain test-kubernetes bench-kubernetes server-image lint lint-api record-release demo docs bench soak conformance install dist lock public-projects dbt2-peers

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-17s %s\n", $$1, $$2 }' Makefile

setup: build ## Leave a running engine, the job image and bin/dbtbox
	@images/setup/engine.sh
	@images/setup/base.sh python:3.11-slim-bookworm dbtbox-base:bookworm
	bin/dbtbox image build

build: ## Build bin/dbtbox
	CGO_ENABLED=0 go build -o bin/dbtbox ./cmd/dbtbox

# The worker's tests need no engine, so they run during the set-up.
test: ## Run every test, against a real engine and real dbt
	@$(MAKE) --no-print-directory --jobs 2 test-go test-worker

# Two packages at a time: each starts containers that run dbt. Go's cache can't see what those depend on.
test-go: setup .tools/venv/installed
	go test -race -count 1 -timeout 20m -p 2 ./...

test-worker: .tools/venv/installed
	cd images/worker && "$(VENV)/bin/python" -m pytest -q

SEEDS ?= 1:6

test-partial: .tools/venv/installed ## Compare partial parses with clean ones after more random edits; SEEDS=from:to
	cd images/worker && DBTBOX_TEST_SEEDS=$(SEEDS) "$(VENV)/bin/python" -m pytest -q tests/test_partial.py -k random_edits

# PUBLIC_BASE/OWNER/NAME is where each public project is cloned from.
PUBLIC_BASE ?= https://github.com
PUBLIC      ?= $(CURDIR)/.tools/public
EDITS       ?= 0:34

public-projects:
	test/review/fetch.sh "$(PUBLIC_BASE)" "$(PUBLIC)"

test-review: setup .tools/venv/installed public-projects ## Compare reviews of seeded edits with real builds; EDITS=from:to, RUN=project/warehouse
	go test ./test/review -run '/$(RUN)' -count 1 -v -timeout 0 -args -public "$(PUBLIC)" -seeds $(EDITS)

test-metrics: setup .tools/peers/mf/installed ## Compare every metric of jaffle-shop with `mf query`
	test/review/fetch.sh "$(PUBLIC_BASE)" "$(PUBLIC)" jaffle-shop dbt_utils
	go test -tags metrics ./test/metrics -count 1 -v -timeout 0 -args -public "$(PUBLIC)"

test-corpus: .tools/venv/installed ## Run the connector's guard on the projects in PROJECTS/ADAPTER/NAME
	test/corpus/run.sh "$(VENV)/bin/uv" "$(PYTHON)" "$(CURDIR)/.tools/corpus" "$(PROJECTS)"

test-profiles: .tools/venv/installed ## Compare our reading of the profiles in the folder PROFILES with dbt's
	test/profiles/run.sh "$(VENV)/bin/uv" "$(PYTHON)" "$(CURDIR)/.tools/profiles" "$(PROFILES)"

E2E = go test ./test/e2e -count 1 -timeout 0 $(E2E_FLAGS)

DBT_VERSIONS ?= 1.10 1.11 1.12 2.0.0a4 2.0.0rc196
# On dbt 1, the tests that lean most on its internals.
MATRIX_TESTS := TestEachReadOnlyToolAnswers|TestErrorsNameTheirFileAndLine|TestListAndCompileAgreeWithStockDBT|TestShow
MATRIX_TESTS := $(MATRIX_TESTS)|TestExecutionCommandsWriteOnlyTheDatabase|TestNoJobOfAnAgentWrites|TestExploringAnswersFromTheCurrentFiles
# On dbt 2, all but those whose projects it refuses: for their metrics, a hook, a fixture, or a build on a made-up adapter.
NOT_ON_DBT2 := TestMetricsAndProfilesOnPostgres|TestARoleAndASearchPathBehindPgBouncer|TestDBTRunsADraftedUnitTest|TestTheExampleThroughTheConnector
ADAPTERS_ON_DBT2 := -tags dbt2,adapters -run 'TestAdapter(NeedsNoWarehouse|Snowflake|OnDBT2)'

test-matrix: setup $(if $(filter 2.%,$(DBT_VERSIONS)),dbt2-peers) ## Test the worker on each of DBT_VERSIONS; RUN=regexp picks the tests
	@status=0; for version in $(DBT_VERSIONS); do \
		echo "dbt $$version"; export DBTBOX_IMAGE_DBT_VERSION=$$version; \
		case $$version in \
		1.*) $(E2E) -run '$(or $(RUN),$(MATRIX_TESTS))' ;; \
		*) $(E2E) -tags dbt2 -run '$(RUN)' -skip '$(NOT_ON_DBT2)' -args -public "$(PUBLIC)" \
			$(if $(RUN),,&& $(E2E) $(ADAPTERS_ON_DBT2)) ;; \
		esac || status=1; \
	done; exit $$status

dbt2-peers: .tools/venv/installed .tools/libduckdb/duckdb.toml
	test/review/fetch.sh "$(PUBLIC_BASE)" "$(PUBLIC)" jaffle_shop_duckdb jaffle-shop dbt_utils

test-gvisor: setup ## Run the end-to-end tests under gVisor, on a private engine; RUN=regexp picks some
	images/setup/private.sh gvisor $(E2E) -run '$(RUN)'

test-podman: setup ## Run the end-to-end tests on a private Podman; RUN=regexp picks some
	images/setup/private.sh podman $(E2E) -run '$(RUN)'

test-adapters: setup ## Test the Snowflake, BigQuery, Databricks, Redshift and Trino adapters, each in its image
	go test -tags adapters -run '$(or $(RUN),TestAdapter)' -count 1 -timeout 0 ./test/e2e

test-plain: setup .tools/venv/installed ## Test what needs an image of its own, and compare more with plain dbt; RUN=regexp picks some
	go test -tags plain -run '$(or $(RUN),TestPlain)' -count 1 -timeout 0 ./test/e2e

ON_CLUSTER = PATH="$(CURDIR)/$(dir $(KUBERNETES)):$$PATH" test/kubernetes/cluster.sh

# The tests of other engines that need no DuckDB file, and then those that only a cluster can have.
CLUSTER_TESTS := TestContract|OnPostgres|ToPostgres|Connector|TestAJobsQueryAndConnectionsEndWithIt|TestALimitEndsAJobWithItsName
CLUSTER_TESTS := $(CLUSTER_TESTS)|TestCtrlC|TestAnMCPClientEndsAJob|TestAServerFollowsTheLink|TestCluster

test-kubernetes: setup $(KUBERNETES) ## Test pods and the chart on a private cluster; RUN=regexp picks some, GIT_SYNC=path is the real one
	$(ON_CLUSTER) test/kubernetes/in-pods.sh \
		go test -tags kubernetes,$(TAGS) -race -p 1 -count 1 -timeout 0 $(E2E_FLAGS) -run '$(or $(RUN),$(CLUSTER_TESTS))' ./runner/internal/box ./test/e2e

lint: lint-api $(GOLANGCI_LINT) .tools/venv/installed ## Check the Go and Python sources
	go vet ./...
	$(GOLANGCI_LINT) run ./...
	"$(VENV)/bin/ruff" check $(RUFF_CONFIG) .
	"$(VENV)/bin/ruff" format --check $(RUFF_CONFIG) .
	cd images/worker && "$(VENV)/bin/mypy" --strict dbtbox_worker ../layers
	cd test/review && "$(VENV)/bin/mypy" --config-file ../../images/worker/pyproject.toml proof

lint-api: $(APIDIFF) $(RELEASED_SRC) ## Check that the public Go API is the released one
	go run ./test/compat/apicheck "$(CURDIR)/$(APIDIFF)" $(RELEASED_SRC)

# Today's tests run in a copy of the released source, so nothing of today's product reaches the fixtures.
record-release: $(RELEASED_SRC) ## Record what RELEASED offers and stores, in test/compat/testdata/released
	rm -rf .tools/recording && cp -R $(RELEASED_SRC) .tools/recording
	cd .tools/recording && rm -rf test/compat test/internal && mkdir -p test
	cp -R test/compat test/internal .tools/recording/test
	cd .tools/recording && rm -rf test/compat/testdata/released && go test ./test/compat -count 1 -record
	rm -rf test/compat/testdata/released && mv .tools/recording/test/compat/testdata/released test/compat/testdata
	rm -rf .tools/recording

demo: setup ## Show dbtbox at work on the example project
	go run ./examples/demo

docs: ## Regenerate the tool reference and the worker's protocol.py
	go test ./runner/tools ./runner/internal/protocol -run TestDocs -update

BENCH ?= .
# $(call if-benched,NAME,FILE) is FILE if BENCH picks BenchmarkNAME.
if-benched = $(if $(shell echo Benchmark$(1) | grep -E '$(firstword $(subst /, ,$(BENCH)))'),$(2))

bench: setup $(foreach name,Compare LargeDatabase OnDBT2,$(call if-benched,$(name),.tools/peers/installed)) $(call if-benched,Released,$(RELEASED_BIN)) $(call if-benched,Metrics,.tools/peers/mf/installed) $(foreach name,Review AsIfBuilt,$(call if-benched,$(name),.tools/peers/installed public-projects)) ## Measure dbtbox beside other servers, plain dbt and its release; BENCH=regexp picks some
	go test ./test/bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 -args \
		-out "$(CURDIR)/.tools/bench" -released "$(CURDIR)/$(RELEASED_BIN)" -public "$(PUBLIC)" $(BENCH_FLAGS)

bench-kubernetes: setup $(KUBERNETES) ## Measure jobs in pods beside jobs on Docker, and what a job costs the server
	$(ON_CLUSTER) go test -tags kubernetes ./test/bench -run '^$$' -bench Kubernetes -benchtime 1x -timeout 0 -args $(BENCH_FLAGS)

soak: setup ## Load a server with 50 clients and 1,000 jobs, while containers and a private engine are killed
	go test ./test/soak -run TestSoak -count 1 -v -timeout 0 -args -full

conformance: setup ## Drive both transports with the official TypeScript SDK and conformance suite
	test/conformance/run.sh "$(CURDIR)/.tools/conformance"

install: build ## Install dbtbox in PREFIX/bin (under DESTDIR, if set)
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/dbtbox "$(DESTDIR)$(PREFIX)/bin/dbtbox"

SERVER_IMAGE ?= dbtbox

server-image: ## Build the image of dbtbox itself, as SERVER_IMAGE; BASE=image replaces its base
	CGO_ENABLED=0 GOOS=linux go build -o bin/linux/dbtbox ./cmd/dbtbox
	docker build --file deploy/Dockerfile --tag "$(SERVER_IMAGE)" $(if $(BASE),--build-arg BASE="$(BASE)") bin/linux

# A commit with no tag gets a snapshot's version.
dist: $(GORELEASER) ## Put archives for Linux and macOS, .deb packages and checksums in dist/
	$(GORELEASER) release --clean --timeout 2h $(if $(shell git tag --points-at HEAD),,--snapshot)

lock: .tools/venv/installed ## Regenerate the Python locks; UPGRADE=1 moves every pin
	cd images && $(UV_COMPILE) $(if $(UPGRADE),--upgrade) --excludes requirements-excluded.txt \
		--output-file requirements.txt requirements.in
	cd images && $(UV_COMPILE) $(if $(UPGRADE),--upgrade) --constraints requirements.txt \
		--output-file requirements-dev.txt requirements-dev.in

# $(call go-tool,VERSION,PACKAGE). conda-forge's build is a download of seconds; from source it takes minutes.
define go-tool
if command -v micromamba >/dev/null; then \
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(dir $(@D))" --channel conda-forge $(@F)=$(1); \
else \
	GOBIN="$(CURDIR)/$(@D)" go install $(2)@v$(1); \
fi
endef

$(GOLANGCI_LINT):
	$(call go-tool,$(GOLANGCI_LINT_VERSION),github.com/golangci/golangci-lint/v2/cmd/golangci-lint)

$(GORELEASER):
	$(call go-tool,$(GORELEASER_VERSION),github.com/goreleaser/goreleaser/v2)

$(KUBERNETES):
	@command -v micromamba >/dev/null || { echo "The test cluster's programs come from conda-forge: install micromamba." >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(dir $(@D))" --channel conda-forge etcd kubernetes-helm=$(HELM_VERSION) \
		$(addsuffix =$(KUBERNETES_VERSION),kubernetes-server kubernetes-node kubernetes-client)

$(APIDIFF):
	GOBIN="$(CURDIR)/$(@D)" go install golang.org/x/exp/cmd/apidiff@v$(APIDIFF_VERSION)

$(RELEASED_SRC):
	@git cat-file -e '$(RELEASED)^{commit}' 2>/dev/null || { \
		echo "This checkout lacks the released commit, $(RELEASED). In a shallow clone, run 'git fetch --unshallow'." >&2; \
		echo "With no repository, unpack that release's source in $@." >&2; exit 1; }
	rm -rf $@.part && mkdir -p $@.part
	git archive --output $@.part/source.tar $(RELEASED)
	cd $@.part && tar -xf source.tar && rm source.tar
	mv $@.part $@

.tools/venv/installed: images/requirements.txt images/requirements-dev.txt
	$(or $(PYTHON),$(error Python 3.11 or newer is needed, with its venv module (on Debian, python3-venv))) -m venv --clear "$(VENV)"
	"$(VENV)/bin/pip" install --quiet --no-deps --no-compile $(addprefix -r ,$^)
	touch $@

$(RELEASED_BIN): | $(RELEASED_SRC)
	CGO_ENABLED=0 go build -C $(RELEASED_SRC) -buildvcs=false -o "$(CURDIR)/$@" ./cmd/dbtbox

# DuckDB's own driver, for plain dbt 2.0, which would download one if it found none.
.tools/libduckdb/duckdb.toml:
	@command -v micromamba >/dev/null || { echo "DuckDB's driver comes from conda-forge: install micromamba." >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge libduckdb=1.5.1
	printf 'manifest_version = 1\n[Driver]\nshared = "%s"\nentrypoint = "duckdb_adbc_init"\n' "$(CURDIR)/$(@D)/lib/libduckdb.so" >$@

# MetricFlow's own command, on the job image's dbt. It pins its own MetricFlow.
.tools/peers/mf/installed: .tools/venv/installed
	"$(VENV)/bin/uv" venv --quiet --clear --python "$(PYTHON)" $(@D)
	"$(VENV)/bin/uv" pip install --quiet --system-certs --compile-bytecode --python $(@D) \
		--excludes images/requirements-excluded.txt dbt-metricflow==0.15.0 \
		$$(grep -E '^(dbt-core|dbt-duckdb|duckdb)==' images/requirements.txt)
	touch $@

.tools/peers/installed: .tools/venv/installed .tools/libduckdb/duckdb.toml test/bench/peers.sh
	test/bench/peers.sh "$(VENV)/bin/uv" "$(PYTHON)" "$(CURDIR)/$(@D)"
