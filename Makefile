SHELL := bash
export CGO_ENABLED := 0

.PHONY: build run demo docs test race compile-race browser-test tools lint queries queries-check simulate fuzz scale usage-at-scale idle engine reads cluster conformance cluster-test clients soak drills failover artifacts-at-scale stores-at-scale bench

# bin/wakeline and the three programs that run in pods, all static.
build:
	go build -ldflags='-s -w' -o bin/ ./cmd/...

# Runs an example DAG on this machine, and shows its history.
run: tools build
	bin/wakeline run examples/diamond.yaml --history

# Runs the service on a database that is thrown away, with example runs and crons.
demo: tools build
	scripts/demo

# Every test that needs no cluster. `make lint` runs go vet.
test: tools
	go test -vet=off -timeout 20m ./...

# The controller, the store and the API under the race detector, which needs a C compiler. The end-to-end tests among
# these build the service with it too.
raced := ./controller/... ./adapters/postgres/... ./api/... ./app/...
race compile-race: export CGO_ENABLED := 1
race compile-race: export GOFLAGS += -race
race: export GORACE := halt_on_error=1
race: tools
	go test -vet=off $(raced)
	go test -vet=off -count 1 -run 'Watch|Concurrent|Replica' ./tests/local

# Fills the build cache for `make race`.
compile-race:
	go list -export -test -deps $(raced) ./tests/local >/dev/null

# The dashboard, in Chromium.
browser-test: tools
	go test -vet=off -tags browser -count 1 ./tests/browser

# Installs PostgreSQL and bubblewrap if they are missing.
tools:
	@scripts/install-tools

# The linter's cache holds findings under the paths of the checkout that filled it, where another's exclusions miss them.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/.lint-cache
lint:
	golangci-lint run --build-tags cluster,soak,scale,browser ./...
	go vet -tags cluster,soak,scale,browser ./...

# Writes adapters/postgres/queries/*.go from the SQL beside them, with sqlc. They are committed.
queries:
	sqlc generate -f adapters/postgres/sqlc.yaml

queries-check:
	sqlc diff -f adapters/postgres/sqlc.yaml

# Writes the references in docs/reference from the code. They are committed, and `make test` fails if they are stale.
docs:
	go test ./tests/manual -run References -rewrite

SEEDS ?= 100000
simulate:
	go test ./tests/simulation -run Simulation -count 1 -timeout 0 -v -seeds $(SEEDS)

FUZZTIME ?= 5m
fuzz_targets := $(addprefix domain/,expression/Render expression/Depends expression/When expression/Expression spec/Manifest workflow/Selector) \
  shim/actions/resource/Printed api/grpc/transcode/Request
fuzz: $(addprefix fuzz/,$(fuzz_targets))
fuzz/%:
	go test ./$(*D) -run '^$$' -fuzz '^Fuzz$(*F)$$' -fuzztime $(FUZZTIME) -fuzzminimizetime 10x

# Reads, memory and the rebuild, with a million workflows stored.
scale: tools
	go test -tags scale -count 1 -timeout 0 -v -run TestScale ./tests/scale

# Only its reports of usage, which read one table and so need a small part of the disk and the time.
usage-at-scale: tools
	go test -tags scale -count 1 -timeout 0 -v -run TestUsageAlone ./tests/scale

# The CPU and the WAL that 100,000 workflows cost while they wait.
idle: tools
	go test -tags scale -count 1 -timeout 0 -v ./tests/idle

# The controller and PostgreSQL, with pods that do nothing.
SUSTAIN ?= 10m
engine: tools
	go test -tags scale -count 1 -timeout 0 -v ./tests/engine -sustain $(SUSTAIN)

# Gets, lists, logs, histories and 500 watches of a large workflow, by REST and by gRPC.
reads: tools
	go test -tags soak -count 1 -parallel 1 -v -run TestTimeReads ./tests/local

# 1 GiB through each store's emulator, with the memory that it takes.
stores-at-scale:
	go test -tags soak -count 1 -timeout 0 -v -run Gigabyte ./adapters/artifacts

# The targets below need root and the test cluster, which lives outside this repository.
export TESTCLUSTER ?= $(abspath ../shared/testcluster/testcluster)
CONFORMANCE ?= ../shared/conformance
on_cluster := ARGO_TOKEN="Bearer test" $(TESTCLUSTER) run

# Leaves a cluster running with Wakeline on it, for the next five targets.
cluster:
	go mod download
	$(TESTCLUSTER) up
	$(TESTCLUSTER) s3
	.ci/serve

conformance:
	$(on_cluster) /usr/bin/python3 $(CONFORMANCE)/check --jobs 8 --timeout 300 $(addprefix $(CONFORMANCE)/,core recovery language reports field)

cluster-test:
	$(on_cluster) go test -vet=off -tags cluster -count 1 -parallel 6 -timeout 15m ./tests/cluster
	$(on_cluster) go test -vet=off -tags cluster,browser -count 1 -run OnACluster ./tests/browser

SOAK ?= 10m
soak:
	$(on_cluster) go test -tags cluster,soak -count 1 -timeout 0 -v -run TestSoak ./tests/cluster -soak $(SOAK)

# How long workflows pause when a replica comes, goes or dies.
failover:
	$(on_cluster) go test -tags cluster -count 1 -v -run TestTheOtherReplicasTakeOver ./tests/cluster

# Large artifacts, with the shim's memory.
artifacts-at-scale:
	$(on_cluster) go test -tags cluster,soak -count 1 -timeout 25m -v -run 'Gigabyte|ArtifactSpeed' ./tests/cluster

# Faults that operators meet, each with a time limit, so this is for a quiet machine. ONLY= names some of them.
DRILLS ?= ../shared/drills
SCALE ?= 1
drills: tools build
	$(TESTCLUSTER) up --instant
	$(TESTCLUSTER) run $(DRILLS)/drill bin/wakeline $(ONLY) --scale $(SCALE); status=$$?; $(TESTCLUSTER) down; exit $$status

# Hera and Metaflow. CLIENTS_PYTHON names a Python that has them, boto3 and kubernetes.
clients:
	$(on_cluster) go test -tags cluster,soak -count 1 -timeout 25m -v -run '^TestClient' ./tests/cluster

# Starts clusters of its own.
bench:
	go mod download
	scripts/bench

# How soon notifications arrive during `many 250`, and what 100 notifiers cost it. Starts clusters of its own.
.PHONY: bench-notifiers
bench-notifiers:
	go mod download
	scripts/bench-notifiers

include deploy/release.mk
