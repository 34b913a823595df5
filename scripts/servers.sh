#!/usr/bin/env bash
# Installs the Debian packages of the real servers that the tests start in
# namespaces of their own: sshd, Docker, Slurm, tmux and Chromium. It starts no service, and
# installs only what is missing.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

missing=()
need() { command -v "$1" >/dev/null || missing+=("$2"); }
#    program   package
need ip        iproute2
need ssh       openssh-client
need sshd      openssh-server
need dockerd   docker.io
need munged    munge
need slurmctld slurmctld
need slurmd    slurmd
need sbatch    slurm-client
need tmux      tmux
need chromium  chromium
# The image has only git's libraries.
if ! busybox=$(command -v busybox) || ldd "$busybox" &>/dev/null; then
	missing+=(busybox-static)
fi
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
