#!/bin/sh
# Builds hmz, hmz-forge, the runners under runners/ and the adapters under plugins/, static, for any user to run.
#
# usage: [ADAPTERS="NAME..."] [ONLY_ADAPTERS=1] scripts/build.sh DIR [GO BUILD FLAG...]
set -eu
umask 022
mkdir -p "$1/.build"
bin=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."

folders=
for name in ${ADAPTERS:-$(ls plugins)}; do
	if [ ! -d "plugins/$name" ]; then
		echo "build: no adapter is named $name; use some of:" $(ls plugins) >&2
		exit 2
	fi
	folders="$folders ./plugins/$name"
done

host="./core/cmd/hmz ./core/cmd/hmz-forge"
runners=$(ls -d ./runners/*)
case " $* " in *" -race "*) host=./core/cmd/hmz runners= ;; esac # the others do one thing at a time, and are slow to compile
[ -z "${ONLY_ADAPTERS-}" ] || host= runners=

# One invocation links them side by side, but names each after its folder.
case " $* " in *" -race "*) cgo=1 ;; *) cgo=0 ;; esac # the race detector needs cgo
# The tag leaves out a Markdown parser that hmz does not use, and that would delay every start.
CGO_ENABLED=$cgo go build -tags urfave_cli_no_docs -o "$bin/.build/" "$@" $host $runners $folders
for folder in $host; do
	ln -f "$bin/.build/${folder##*/}" "$bin/${folder##*/}"
done
for folder in $runners; do
	ln -f "$bin/.build/${folder##*/}" "$bin/hmz-runner-${folder##*/}"
done
for folder in $folders; do
	name=$(basename "$folder")
	ln -f "$bin/.build/$name" "$bin/hmz-plugin-$name"
done
chmod a+rx "$bin"
