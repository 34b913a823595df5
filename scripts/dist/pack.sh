#!/usr/bin/env bash
# Writes a release into DIR: hmz with its adapters, or else each adapter alone.
# `make dist` and `make dist-adapters` set the variables.
#
# usage: VERSION=1.2.3 PLATFORMS="OS-ARCH..." [ADAPTERS="NAME..."] [STAMP=LINKER-FLAGS] \
#            scripts/dist/pack.sh hmz|adapters DIR
set -euo pipefail
umask 022
here=$(cd "$(dirname "$0")" && pwd)
checkout=$here/../..

refuse() {
	echo "dist: $*" >&2
	exit 2
}

sha256() { if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi; }

# archive NAME packs $work/NAME. It lists no folder, so that unpacking it over a
# prefix changes the mode of none.
archive() {
	(cd "$work" && find "$1" -type f | LC_ALL=C sort |
		COPYFILE_DISABLE=1 tar -c -f - --owner=0 --group=0 --numeric-owner -T - | gzip -n >"$out/$1.tar.gz")
}

# packages NAME ARCH makes the deb and the rpm of $work/NAME, which it alters.
packages() (
	cd "$work/$1"
	gzip -9n share/man/man1/*
	cp "$here/postinst" "$here/prerm" .
	echo apt >installed-by.deb
	echo dnf >installed-by.rpm
	for format in deb rpm; do
		ARCH=$2 "$checkout/.tools/bin/nfpm" package --config "$here/nfpm.yaml" --target "$out/$1.$format" >/dev/null
	done
)

pack_hmz() {
	local platform name digest archives=
	[[ $PLATFORMS != *linux-* ]] || "$checkout/scripts/tools.sh" nfpm
	for platform in $PLATFORMS; do
		name=hmz_${VERSION}_${platform/-/_}
		echo "dist: building $name" >&2
		"$here/stage.sh" "$work/$name" "$platform"
		cp "$work/$name/bin/hmz" "$out/hmz-$platform"
		archive "$name"
		[[ $platform != linux-* ]] || packages "$name" "${platform#*-}"
		rm -r "${work:?}/$name"
		digest=$(sha256 <"$out/$name.tar.gz")
		archives+=${archives:+,}$'\n'"    \"$platform\": {\"url\": \"$name.tar.gz\", \"sha256\": \"${digest%% *}\"}"
	done
	printf '{\n  "version": "%s",\n  "archives": {%s\n  }\n}\n' "$VERSION" "$archives" >"$out/releases.json"
}

pack_adapters() {
	local platform adapter version name
	export ONLY_ADAPTERS=1
	# Only a build for this machine can be asked for its manifest.
	"$checkout/scripts/build.sh" "$work/native" -ldflags '-s -w'
	for platform in $PLATFORMS; do
		echo "dist: building the adapters for $platform" >&2
		GOOS=${platform%-*} GOARCH=${platform#*-} "$checkout/scripts/build.sh" "$work/$platform" -ldflags '-s -w'
		for adapter in $(cd "$work/native" && echo hmz-plugin-*); do
			[[ $("$work/native/$adapter" describe) =~ \"version\":\ *\"([^\"]+)\" ]] || refuse "$adapter describes no version"
			version=${BASH_REMATCH[1]}
			name=${adapter}_${version}_${platform/-/_}
			mkdir -p "$work/$name/bin"
			mv "$work/$platform/$adapter" "$work/$name/bin"
			archive "$name"
		done
	done
}

number='(0|[1-9][0-9]*)'
[[ $VERSION =~ ^$number\.$number\.$number(-[0-9A-Za-z]+(\.[0-9A-Za-z]+)*)?$ ]] ||
	refuse "VERSION=$VERSION is not a version; write 1.2.3 or 1.2.3-rc.1"
[[ $PLATFORMS == *[a-z]* ]] || refuse "PLATFORMS is empty"
for platform in $PLATFORMS; do
	[[ $platform =~ ^(linux|darwin)-(amd64|arm64)$ ]] ||
		refuse "no platform is named $platform; use some of: linux-amd64 linux-arm64 darwin-amd64 darwin-arm64"
done

# Nothing reaches DIR until all is built.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
out=$work/out
mkdir "$out"
"pack_$1"

mkdir -p "$2"
cd "$2"
for file in "$out"/*; do
	mv -f "$file" .
	echo "$2/${file##*/}"
done
sha256 hmz* >checksums.txt
echo "$2/checksums.txt"
