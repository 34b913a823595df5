# build, install, test, demo and bench need only Go. lint, generate and dist
# install their tools into .tools/, as `make tools` does.

# One set of flags for every target, so that they share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

MODULES := $(patsubst %/go.mod,%,$(wildcard */go.mod */*/go.mod))
PACKAGES := $(MODULES:%=./%/...)
# The packages that start goroutines. The race detector compiles all again.
# flowverse is left out: most of its tests run the shipped flows, which takes the detector minutes.
CONCURRENT = $(filter-out ./core/internal/flow/flowverse/,$(sort $(dir $(shell grep -rlE --include='*.go' --exclude='*_test.go' '^[[:space:]]+go |\.Go\b' ./core ./plugins ./sdk))))
# End-to-end tests in which many things happen at once.
RACE_SAMPLE := TestOfAnswersAtOnce|TestSayingSteers|TestASideQuestionIs|TestALimitRests|TestAHooksCount
TOOLS := $(CURDIR)/.tools/bin
WIRE := sdk/plugin/wire

# Set these on the command line. The shell's own are ignored: a SENTRY_DSN there
# is some other program's.
#   VERSION     what `hmz --version` prints, such as 1.2.3 or 1.2.3-rc.1; by default dev
#   RELEASES    the URL of the releases.json that `hmz update` reads
#   SENTRY_DSN  where error reports go, if the user consents
VERSION :=
RELEASES :=
SENTRY_DSN :=
RELEASE = $(VERSION:v%=%)
stamp = $(if $2,-X hmz.local/core/internal/$1=$2)
STAMP = $(strip $(call stamp,config/version.value,$(RELEASE)) $(call stamp,self/update.defaultFeed,$(RELEASES)) $(call stamp,self/crash.dsn,$(SENTRY_DSN)))

.PHONY: build install uninstall dist dist-adapters test test-clis test-install test-projects test-variants race generate demo bench tools servers
.PHONY: lint lint-format lint-tidy lint-generated lint-protocol lint-web lint-python lint-action lint-code

build:
	scripts/build.sh bin $(if $(STAMP),-ldflags '$(STAMP)')

# `make install ADAPTERS="claude codex"` builds and installs only those adapters.
PREFIX ?= /usr/local
install:
	@ADAPTERS='$(ADAPTERS)' STAMP='$(STAMP)' scripts/dist/install.sh "$(DESTDIR)$(PREFIX)"

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && rm -rf bin/hmz bin/hmz-forge $(patsubst plugins/%,bin/hmz-plugin-%,$(wildcard plugins/*)) \
		$(patsubst runners/%,bin/hmz-runner-%,$(wildcard runners/*)) \
		share/doc/hmz share/hmz/apparmor share/man/man1/hmz.1 share/man/man1/hmz-*.1 \
		share/bash-completion/completions/hmz share/zsh/site-functions/_hmz share/fish/vendor_completions.d/hmz.fish

# To make a release, run this and serve DIST as it is:
#
#   make dist VERSION=1.2.3 RELEASES=https://example.com/hmz/releases.json
#
#   hmz_VERSION_OS_ARCH.tar.gz        one folder, with bin/ and share/
#   hmz_VERSION_linux_ARCH.deb, .rpm  the same under /usr, packed by nfpm; `hmz update` leaves them alone
#   hmz-OS-ARCH                       hmz alone, to copy to machines of that platform
#   releases.json                     the feed: the version, and each archive's URL and SHA-256
#   checksums.txt                     the SHA-256 of every hmz* file
#
# An adapter has a version of its own, in its manifest. `make dist-adapters ADAPTERS=claude` packs
# each alone, as hmz-plugin-NAME_VERSION_OS_ARCH.tar.gz, to unpack as hmz's own archive is.
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
DIST := dist
PACK = VERSION='$(RELEASE)' PLATFORMS='$(PLATFORMS)' ADAPTERS='$(ADAPTERS)' STAMP='$(STAMP)' scripts/dist/pack.sh
dist dist-adapters: RELEASE = $(or $(VERSION:v%=%),0.0.0-dev)
dist:
	@$(PACK) hmz "$(DIST)"

dist-adapters:
	@$(PACK) adapters "$(DIST)"

# Many tests wait for a server, so one more runs than there are processors.
PARALLEL ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)

# Tests of a real CLI skip until `make tools` has installed it. Go's cache of
# results is off: many tests read or run files outside their own module. Vetting is lint's job.
# BESIDE_RACE=1 leaves out the packages that `make race` tests.
TESTED = $(if $(BESIDE_RACE),$(filter-out $(CONCURRENT:./%/=hmz.local/%),$(shell go list $(PACKAGES))),$(PACKAGES))
test:
	@go test -count=1 -vet=off -timeout 27m -parallel $(PARALLEL) $(TESTED)

CLI_TESTS := TestCLIs|RealCLIs|Claude|Codex|Kimi|Dsh|Opencode

# Every real CLI, with those that CI leaves out. None may be skipped.
test-clis:
	scripts/tools.sh --all
	CI=true HMZ_ALL_CLIS=1 go test -count=1 -timeout 40m -parallel $(PARALLEL) $(filter ./plugins/% ./sdk/%,$(PACKAGES))
	CI=true HMZ_ALL_CLIS=1 go test -count=1 -timeout 40m -parallel $(PARALLEL) ./e2e -run '$(CLI_TESTS)' -night-items 60

# The shipped flows and the fence, with every real toolchain. None may be skipped.
# It needs root on Debian, to install Maven and to act as an ordinary user.
test-projects:
	scripts/servers.sh --projects
	scripts/tools.sh --projects
	CI=true go test -count=1 -timeout 60m -parallel $(PARALLEL) ./e2e -run 'TestProjects|TestTools|TestGit|TestGradle|TestPreflightKnows|TestBestOfSpreads' -projects

# The end-to-end tests, with the slow variants that `make test` skips.
test-variants:
	CI=true go test -count=1 -timeout 60m -parallel $(PARALLEL) ./e2e -variants

# Installs from the deb, the rpm, the archive and a clone of HEAD, and runs real
# claude from each. It needs root, and changes nothing outside /tmp.
test-install:
	@scripts/tools.sh claude
	@dist=$$(mktemp -d) && trap 'rm -rf "$$dist"' EXIT && \
		$(MAKE) dist DIST="$$dist" VERSION=1.2.3 PLATFORMS=linux-$$(go env GOARCH) ADAPTERS=claude && \
		CI=true HMZ_TEST_BIN="$$dist" go test -count=1 -timeout 19m ./e2e -v -run TestInstall -dist "$$dist"

race:
	@CGO_ENABLED=1 go test -race -count=1 -vet=off -p 1 $(CONCURRENT)
	ADAPTERS=scripted scripts/build.sh .cache/race -race
	HMZ_TEST_BIN=$(CURDIR)/.cache/race go test -count=1 -vet=off ./e2e -run '$(RACE_SAMPLE)'

lint: lint-format lint-tidy lint-generated lint-protocol lint-web lint-python lint-action lint-code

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
	@go run ./core/cmd/manual -check

lint-protocol:
	scripts/breaking.sh

lint-web:
	@scripts/tools.sh node tsc
	PATH=$(TOOLS):$$PATH tsc --project core/internal/ui/web

lint-python:
	@scripts/tools.sh ruff mypy python
	$(TOOLS)/ruff check --no-cache $$(git ls-files '*.py' ':!e2e/testdata/shipped-runs')
	$(TOOLS)/mypy --strict --cache-dir /dev/null core/internal/machine/copies/sitecustomize.py
	$(TOOLS)/mypy --strict --native-parser --cache-dir .cache/mypy --python-version 3.12 --python-executable $(TOOLS)/python runners/python/boot.py runners/python/client/hmz

# The example is checked beside action.yml, so that its inputs are checked too.
lint-action:
	@scripts/tools.sh actionlint
	@repo=$$(mktemp -d) && trap 'rm -rf "$$repo"' EXIT && mkdir -p "$$repo/.git" "$$repo/.github/workflows" && cp action.yml "$$repo" && \
		sed 's|OWNER/hmz@COMMIT|./|' examples/github/hmz.yml >"$$repo/.github/workflows/hmz.yml" && cd "$$repo" && $(TOOLS)/actionlint

# The linter's cache holds absolute paths, so each checkout needs its own.
lint-code:
	@scripts/tools.sh golangci-lint
	GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' $(PACKAGES)
	GOLANGCI_LINT_CACHE=$(CURDIR)/.cache/golangci-lint $(TOOLS)/golangci-lint run $(PACKAGES)

generate:
	@scripts/tools.sh buf
	cd $(WIRE) && $(TOOLS)/buf generate
	go run ./scripts/clitable
	go run ./core/cmd/manual

demo: build
	@examples/demo.sh bin

# `make bench ONLY=turn` runs the measurements named.
bench: build
ifneq ($(filter kills,$(or $(ONLY),kills)),)
	HMZ_TEST_BIN=$(CURDIR)/bin go test -count=1 ./e2e -v -run TestKillsLoseNoTurn -kills 200
endif
ifneq ($(filter limits,$(or $(ONLY),limits)),)
	HMZ_TEST_BIN=$(CURDIR)/bin go test -count=1 -timeout 19m ./e2e -v -run 'TestLimits$$' -heavy
endif
ifneq ($(filter-out kills limits,$(or $(ONLY),all)),)
	go run ./scripts/bench -bin bin $(filter-out kills limits,$(ONLY))
endif

tools:
	scripts/tools.sh

servers:
	scripts/servers.sh
