SHELL := bash
export CGO_ENABLED := 0

.PHONY: build run test tools lint cluster-test simulate soak fuzz bench

# bin/wakeline and bin/wakeline-shim, both static.
build:
	go build -ldflags='-s -w' -o bin/ ./cmd/...

# Runs an example DAG on this machine, and shows its history.
run: tools build
	bin/wakeline run examples/diamond.yaml --history

# Every test that needs no cluster.
test: tools
	go test ./...

# Installs PostgreSQL and bubblewrap if they are missing.
tools:
	@scripts/install-tools

lint:
	golangci-lint run --build-tags cluster,soak ./...
	go vet -tags cluster,soak ./...
