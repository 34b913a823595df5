# build, test, demo and bench need only Go. lint and generate install their
# tools into .tools/, as `make tools` does.

# One set of flags for every target, so that they share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

MODULES := $(patsubst %/go.mod,%,$(wildcard */go.mod */*/go.mod))
PACKAGES := $(MODULES:%=./%/...)
# The packages where goroutines meet. The race detector compiles all again.
CONCURRENT := $(addprefix ./core/internal/,adapter agent budget daemon effect epic flow live machine machine/anchor)
TOOLS := $(CURDIR)/.tools/bin
WIRE := sdk/plugin/wire
STAMP := $(if $(VERSION),-ldflags '-X hmz.local/core/internal/version.value=$(VERSION)')

.PHONY: build install dist test test-clis race lint lint-format lint-tidy lint-generated lint-web lint-code generate demo bench tools servers

build:
	scripts/build.sh bin $(STAMP)

# `make install ADAPTERS="claude codex"` builds and installs only those adapters.
PREFIX ?= /usr/local
install:
	@built=$$(mktemp -d) && trap 'rm -rf "$$built"' EXIT && \
		ADAPTERS='$(ADAPTERS)' scripts/build.sh "$$built" $(STAMP) && \
		(umask 022 && mkdir -p "$(DESTDIR)$(PREFIX)/bin") && install -m 755 "$$built"/hmz* "$(DESTDIR)$(PREFIX)/bin" && \
		echo "installed in $(DESTDIR)$(PREFIX)/bin:" $$(ls "$$built")

# hmz for other machines, which it seeks here, beside itself and on PATH.
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
dist:
	@for platform in $(PLATFORMS); do \
		echo dist/hmz-$$platform; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -o dist/hmz-$$platform $(STAMP) ./core/cmd/hmz || exit; \
	done

# Many tests wait for a server, so one more runs than there are processors.
PARALLEL ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)

# Tests of a real CLI skip until `make tools` has installed it. Go's cache of
# results is off: many tests read or run files outside their own module.
test:
	go test -count=1 -timeout 19m -parallel $(PARALLEL) $(PACKAGES)

CLI_TESTS := TestCLIs|RealCLIs|Claude|Codex|Kimi|Dsh|Opencode

# Every real CLI, with those that CI leaves out. None may be skipped.
test-clis:
	scripts/tools.sh --all
	CI=true HMZ_ALL_CLIS=1 go test -count=1 -timeout 40m -parallel $(PARALLEL) $(filter ./plugins/% ./sdk/%,$(PACKAGES))
	CI=true HMZ_ALL_CLIS=1 go test -count=1 -timeout 40m -parallel $(PARALLEL) ./e2e -run '$(CLI_TESTS)'

race:
	CGO_ENABLED=1 go test -race $(RACE_FLAGS) $(CONCURRENT)

lint: lint-format lint-tidy lint-generated lint-web lint-code

lint-format:
	@files=$$(gofmt -l $(MODULES)) && test -z "$$files" || { echo "run gofmt -w on:" $$files; exit 1; }

lint-tidy:
	@for module in $(MODULES); do \
		go -C $$module mod tidy -diff || { echo "run 'go mod tidy' in $$module"; exit 1; }; \
	done

lint-generated:
	@scripts/tools.sh buf
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && cd $(WIRE) && \
		$(TOOLS)/buf generate --output "$$fresh" && \
		for file in $$(ls *.pb.go; ls "$$fresh"); do \
			diff -u $$file "$$fresh/$$file" || { echo "run 'make generate'"; exit 1; }; \
		done
	@go run ./scripts/clitable -check

lint-web:
	@scripts/tools.sh node tsc
	PATH=$(TOOLS):$$PATH tsc --project core/internal/web

lint-code:
	@scripts/tools.sh golangci-lint
	go vet $(PACKAGES)
	GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' $(PACKAGES)
	$(TOOLS)/golangci-lint run $(PACKAGES)

generate:
	@scripts/tools.sh buf
	cd $(WIRE) && $(TOOLS)/buf generate
	go run ./scripts/clitable

demo: build
	@examples/demo.sh bin

# `make bench ONLY=turn` runs the measurements named.
bench: build
ifneq ($(filter kills,$(or $(ONLY),kills)),)
	HMZ_TEST_BIN=$(CURDIR)/bin go test ./e2e -v -run TestKillsLoseNoTurn -kills 200
endif
ifneq ($(ONLY),kills)
	go run ./scripts/bench -bin bin $(filter-out kills,$(ONLY))
endif

tools:
	scripts/tools.sh

servers:
	scripts/servers.sh
