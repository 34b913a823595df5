#!/bin/sh
# Builds hmz and installs it under a prefix.
#
# usage: [ADAPTERS="NAME..."] [STAMP=LINKER-FLAGS] scripts/dist/install.sh PREFIX
set -eu
umask 022
if ! mkdir -p "$1/bin" || [ ! -w "$1/bin" ]; then
	echo "install: cannot write to $1/bin; run this as root, or add PREFIX=\$HOME/.local" >&2
	exit 1
fi
prefix=$(cd "$1" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
"$(dirname "$0")/stage.sh" "$stage"

cd "$stage"
# install(1) makes a new file, so a run that is live keeps the old one.
install -m 755 bin/* "$prefix/bin"
find share -type f | while read -r file; do
	mkdir -p "$prefix/${file%/*}"
	install -m 644 "$file" "$prefix/$file"
done
echo "installed in $prefix/bin:" $(ls bin)
