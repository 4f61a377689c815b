# Images, the chart and release archives. The same commit and Go version give the same bytes.
.PHONY: release images dist chart sbom chart-test release-test

PLATFORMS ?= linux/amd64 linux/arm64
# These get an archive and no image, since only the client commands work there.
CLIENT_PLATFORMS ?= darwin/amd64 darwin/arm64
REGISTRY ?=
TAG ?= $(shell git describe --tags --always --dirty --abbrev=12)
DIST ?= bin/dist
# Without it the programs name the checkout's folder, and share the compiled packages of `make build`.
TRIMPATH ?= -trimpath

commit = $(shell git rev-parse HEAD)
commit_time = $(shell git log -1 --format=%ct)
stamp = $(addprefix -X github.com/wakeline/wakeline/service.,release=$(TAG) commit=$(commit) commitDate=$(shell git log -1 --format=%cI) \
  treeState=$(if $(shell git status --porcelain),dirty,clean))

# All that is published.
release: images dist chart sbom
	cd $(DIST) && sha256sum *-image-*.tar wakeline-$(TAG)-* >SHA256SUMS

programs/%:
	GOOS=$(*D) GOARCH=$(*F) go build $(TRIMPATH) -buildvcs=false -ldflags='-s -w $(stamp)' -o $(DIST)/programs/$*/ \
	  $(if $(filter linux,$(*D)),./cmd/...,./cmd/wakeline)

# An archive of each image for each platform. PUSH=1 also pushes them to REGISTRY.
images: $(addprefix programs/,$(PLATFORMS))
	go run ./deploy/imager -registry '$(REGISTRY)' -tag '$(TAG)' -commit $(commit) -time $(commit_time) \
	  -output $(DIST) $(if $(PUSH),-push) $(foreach platform,$(PLATFORMS),$(platform)=$(DIST)/programs/$(platform))

# Needs GNU tar. The other programs run only in pods, so they are in the images alone.
archive/%: programs/%
	set -o pipefail; git ls-files LICENSE README.md CHANGELOG.md docs examples deploy/helm | \
	  tar --create --format gnu --owner 0 --group 0 --numeric-owner --mode a=rX,u+w --mtime @$(commit_time) \
	    --transform 's,^,wakeline-$(TAG)/,' --files-from - --directory $(DIST)/programs/$* wakeline | \
	  gzip --no-name >$(DIST)/wakeline-$(TAG)-$(*D)-$(*F).tar.gz

dist: $(addprefix archive/,$(PLATFORMS) $(CLIENT_PLATFORMS))
	cd $(DIST) && sha256sum wakeline-$(TAG)-*.tar.gz >SHA256SUMS

# The chart, with this release's images as its defaults. Helm takes only a semantic version, such as the tag v1.2.0 gives.
chart: version = $(or $(shell echo '$(TAG)' | sed -En 's/^v?([0-9]+\.[0-9]+\.[0-9]+(-[-.[:alnum:]]+)?)$$/\1/p'),0.0.0+$(TAG))
chart:
	rm -rf $(DIST)/chart && mkdir -p $(DIST)/chart && cp -r deploy/helm/wakeline $(DIST)/chart
	sed -i '0,/^  registry: ""/s,,  registry: "$(REGISTRY)",; 0,/^  tag: ""/s,,  tag: "$(TAG)",' $(DIST)/chart/wakeline/values.yaml
	SOURCE_DATE_EPOCH=$(commit_time) helm package $(DIST)/chart/wakeline --version '$(version)' --app-version '$(TAG)' --destination $(DIST)/chart
	mv $(DIST)/chart/wakeline-*.tgz $(DIST)/wakeline-$(TAG)-chart.tgz

# The modules that are linked into each program, as CycloneDX.
sbom: $(addprefix sbom/,$(PLATFORMS) $(CLIENT_PLATFORMS))
sbom/%: programs/%
	for program in $(DIST)/programs/$*/*; do \
	  go run github.com/CycloneDX/cyclonedx-gomod/cmd/cyclonedx-gomod@v1.10.0 bin -json -std -noserial -notimestamp -version '$(TAG)' \
	    -output $(DIST)/wakeline-$(TAG)-$(*D)-$(*F).$$(basename $$program).cdx.json $$program || exit; \
	done

# Makes a release, and runs a workflow outside the checkout with its archive and with `go install`.
release-test: tools
	go test -tags soak -count 1 -timeout 0 -v ./tests/release

# Installs the chart on the test cluster, from images built for this machine, and upgrades to it from the last
# release's. Needs helm.
chart-test: architecture = $(shell go env GOHOSTARCH)
chart-test:
	$(MAKE) images PLATFORMS=linux/$(architecture) TRIMPATH= REGISTRY=chart.test TAG=built DIST=bin/chart-test
	if release=$$(scripts/build-release); then \
	  mkdir -p bin/chart-test/release && go run -C $$release/source ./deploy/imager -registry chart.test -tag release \
	    -output $(abspath bin/chart-test/release) linux/$(architecture)=$$release; \
	else test $$? = 3; fi
	shopt -s nullglob; for image in bin/chart-test/{,release/}*-$(architecture).tar; do $(TESTCLUSTER) import $$image || exit; done
	tests/chart/publish-postgres
	$(on_cluster) go test -tags cluster -count 1 -parallel 4 -v -timeout 15m ./tests/chart
