#!/bin/sh
# Lays out all that an install holds, as bin/ and share/ in a new folder.
#
# usage: [ADAPTERS="NAME..."] [STAMP=LINKER-FLAGS] scripts/dist/stage.sh DIR [OS-ARCH]
set -eu
umask 022
mkdir -p "$1"
stage=$(cd "$1" && pwd)
platform=${2:-$(go env GOOS)-$(go env GOARCH)}
cd "$(dirname "$0")/../.."

GOOS=${platform%-*} GOARCH=${platform#*-} scripts/build.sh "$stage/bin" -ldflags "-s -w ${STAMP-}"
rm -r "$stage/bin/.build"

share=$stage/share
mkdir -p "$share/man/man1" "$share/doc/hmz" \
	"$share/bash-completion/completions" "$share/zsh/site-functions" "$share/fish/vendor_completions.d"
GOOS= GOARCH= go run ./core/cmd/manual -man "$share/man/man1"
cp -R README.md CHANGELOG.md CONTRIBUTING.md docs "$share/doc/hmz"
cp core/internal/ui/cli/shells/hmz.bash "$share/bash-completion/completions/hmz"
cp core/internal/ui/cli/shells/hmz.zsh "$share/zsh/site-functions/_hmz"
cp core/internal/ui/cli/shells/hmz.fish "$share/fish/vendor_completions.d/hmz.fish"
case $platform in linux-*)
	mkdir -p "$share/hmz/apparmor"
	cp core/internal/machine/fence/apparmor/hmz "$share/hmz/apparmor/hmz"
	;;
esac
chmod -R u=rwX,go=rX "$stage" # whatever the umask of the checkout was
