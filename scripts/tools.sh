#!/usr/bin/env bash
# Installs the linters, and the real CLIs and toolchains that the tests drive, at
# pinned versions, as .tools/bin/<name>. What is already there at its pin is skipped.
#
# usage: scripts/tools.sh [NAME...]    (default: what CI needs)
#        scripts/tools.sh --all        (also the extras)
#        scripts/tools.sh --projects   (also the toolchains)
set -euo pipefail

pins() {
	#     name           package                             other programs
	conda golangci-lint  golangci-lint=2.12.2
	conda buf            buf=1.66.0
	conda ruff           ruff=0.16.9
	conda mypy           mypy=2.3.0
	conda python         "python=3.12 pydantic=2.14.1"
	conda node           nodejs=24                           npm npx
	npm   tsc            typescript@7.1.2
	npm   claude         @anthropic-ai/claude-code@2.1.358
	npm   kimi           @moonshot-ai/kimi-code@2.1.0
	npm   opencode       opencode-ai@1.19.5
	npm   codex          @openai/codex@0.177.3
	npm   qwen           @qwen-code/qwen-code@0.24.4
	npm   pi             @earendil-works/pi-coding-agent@1.10.0
	provide from_dsh dsh "$(dsh_packages)"
	conda pre-commit     "pre-commit=4.7.0 pytest=9.1.1 python=3.13 pip setuptools"
	conda uv             uv=0.12.21                          uvx
	conda git-lfs        git-lfs=3.7.1
	conda gitea          gitea=1.25.5
	conda actionlint     actionlint=1.7.12
	conda ntfy           ntfy=2.21.0
	npm   pnpm           pnpm@12.31.0
	npm   husky          husky@9.1.7
	npm   playwright-core playwright-core@1.66.1
}

# What only `make test-projects` runs. NAME@VERSION is a second version of NAME.
toolchains() {
	npm   pnpm@11        pnpm@11.29.2
	npm   yarn           yarn@1.22.22
	conda cargo          rust=1.96.0                         rustc rustdoc
	conda mise           mise=2026.4.3
	conda gradle         gradle=9.3.1
	with_bun
}

with_bun() { npm bun bun@1.5.0; }

# What only `make dist` needs, and the CLIs that only `make test-clis` runs.
extras() {
	provide from_go nfpm github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
	with_bun # omp runs on it
	npm   omp            @oh-my-pi/pi-coding-agent@18.2.3
	npm   grok           @xai-official/grok@1.0.41
	npm   copilot        @github/copilot@1.0.102
	npm   cline          cline@3.0.76
	npm   gemini         @google/gemini-cli@0.72.0
	provide from_mcode mcode @minimax-ai/code@0.9.3
}

# dsh names most of what it needs as peers, which npm cannot resolve, and does
# not start on the newest cordis.
dsh_packages() {
	echo @deepseek-ai/{dsh@0.1.0-rc.8,cordis@4.0.1} \
		@deepseek-ai/cordis-plugin-{hmr@1.0.16,loader@1.0.2,include@1.0.6,timer@1.1.3,group@1.0.1} \
		@deepseek-ai/dsh-{anonymous-user-id,atomic-write,bash-local,code-runtime,compaction,fs,invariants,output-retention,sandbox,scope,session-telemetry,session-title-llm,shell,spill,subagent-in-process-driver,timeout,workflow}@0.1.0-rc.8
}

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
group=
if [[ ${1-} == --all || ${1-} == --projects ]]; then
	group=$1
	set --
fi
wanted=" $* "
umask 022

# provide INSTALLER NAME PACKAGE [PROGRAM...] gives the package a prefix of its
# own, so that no two tools share a dependency, and links its programs.
provide() {
	local installer=$1 name=$2 package=$3 prefix=$tools/$2 program
	shift 3
	[[ $wanted == "  " || $wanted == *" $name "* ]] || return 0
	if [[ ! -f $prefix/.pin || $(<"$prefix/.pin") != "$package" ]]; then
		echo "tools: installing $package" >&2
		rm -rf "$prefix"
		"$installer" "$prefix" "$package"
		chmod -R a+rX "$prefix" # some tests run these as another user
		echo "$package" >"$prefix/.pin"
	fi
	mkdir -p "$tools/bin"
	for program in "$name" "$@"; do
		if [[ ! -x $prefix/bin/${program%@*} ]]; then
			echo "tools: $package has no program named $program" >&2
			exit 1
		fi
		ln -sfn "../$name/bin/${program%@*}" "$tools/bin/$program"
	done
}

from_conda() {
	local packages
	read -ra packages <<<"$2"
	if ! command -v micromamba >/dev/null; then
		echo "tools: micromamba is needed to install $2 from conda-forge." >&2
		echo "Install it (https://mamba.readthedocs.io) and run 'make tools' again." >&2
		exit 1
	fi
	micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${packages[@]}"
}

from_go() {
	GOBIN=$1/bin go install "$2"
}

from_npm() {
	"$0" node
	PATH=$tools/bin:$PATH command npm install --global --prefix "$1" --no-audit --no-fund --loglevel error "$2"
}

# Not --global, which would give each package its own copy of cordis.
from_dsh() {
	local packages
	read -ra packages <<<"$2"
	"$0" node
	PATH=$tools/bin:$PATH command npm install --prefix "$1" --legacy-peer-deps --no-audit --no-fund --loglevel error "${packages[@]}"
	ln -s node_modules/.bin "$1/bin"
}

# Not --global, which takes no overrides. Its SQLite is built here, on the headers of the pinned Node.js.
from_mcode() {
	"$0" node
	mkdir -p "$1"
	echo '{"overrides": {"@trycua/cua-driver": "0.37.0"}}' >"$1/package.json"
	# npm ignores overrides in a --prefix that is reached through a link.
	(cd -P "$1" && PATH=$tools/bin:$PATH npm_config_nodedir=$tools/node command npm install --include=optional --no-audit --no-fund --loglevel error "$2")
	ln -s node_modules/.bin "$1/bin"
}

conda() { provide from_conda "$@"; }
npm() { provide from_npm "$@"; }

pins
[[ $group != --all && $# == 0 ]] || extras
[[ $group != --projects && $# == 0 ]] || toolchains
for name in "$@"; do
	if [[ ! -x $tools/bin/$name ]]; then
		echo "tools: no tool is named $name; see the pins in $0" >&2
		exit 2
	fi
done
