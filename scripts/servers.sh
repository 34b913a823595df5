#!/usr/bin/env bash
# Installs the Debian packages that the tests, the race detector and the
# benchmarks need, among them the real servers that tests start in namespaces of
# their own. It starts no service, and installs only what is missing.
#
# usage: scripts/servers.sh              (what CI needs)
#        scripts/servers.sh --first      (only what tools.sh and go need)
#        scripts/servers.sh --projects   (also what `make test-projects` needs)
set -euo pipefail
# Tests see only the system's folders, and not a python3 of pyenv's, say.
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

missing=()
need() { command -v "$1" >/dev/null || [[ $1 == /* && -e $1 ]] || missing+=("$2"); }

# Downloads need the certificates. npm compiles kimi's node-pty with the rest,
# and the race detector needs cgo.
first() {
	need update-ca-certificates ca-certificates
	need /usr/include/stdlib.h  libc6-dev
	need gcc                    gcc
	need g++                    g++
	need python3                python3
}

rest() {
	#    program   package
	need ip        iproute2
	need unshare   util-linux
	need mount     mount
	need ps        procps # the real CLIs run it
	need ssh       openssh-client
	need sshd      openssh-server
	need dockerd   docker.io
	need munged    munge
	need slurmctld slurmctld
	need slurmd    slurmd
	need sbatch    slurm-client
	need gpg       gnupg
	need tmux      tmux
	need jq        jq # the GitHub Action
	need chromium  chromium
	need zsh       zsh
	need fish      fish
	need man       man-db     # make test-install
	need rpm       rpm        # make test-install
	need bwrap     bubblewrap # make bench
	need rsync     rsync      # make bench
	# The image has only git's libraries.
	if ! busybox=$(command -v busybox) || ldd "$busybox" &>/dev/null; then
		missing+=(busybox-static)
	fi
}

# The tests serve Debian's repository of Maven artifacts in place of Maven Central.
projects() {
	local artifacts=/usr/share/maven-repo
	need mvn                                                        maven
	need javac                                                      default-jdk-headless
	need $artifacts/junit/junit                                     junit4
	need $artifacts/org/apache/maven/plugins/maven-compiler-plugin  libmaven-compiler-plugin-java
	need $artifacts/org/apache/maven/plugins/maven-resources-plugin libmaven-resources-plugin-java
	need $artifacts/org/apache/maven/plugins/maven-surefire-plugin  libsurefire-java
}

first
[[ ${1-} == --first ]] || rest
[[ ${1-} != --projects ]] || projects
((${#missing[@]})) || exit 0

if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
	echo "servers: installing needs root and apt-get; missing: ${missing[*]}" >&2
	exit 1
fi

# A package starts its service unless this policy forbids it.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
	trap 'rm -f "$policy"' EXIT
	printf '#!/bin/sh\nexit 101\n' >"$policy"
	chmod 755 "$policy"
fi

echo "servers: installing ${missing[*]}" >&2
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
