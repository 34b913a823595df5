package transfer

// The statuses with which switchScript declines, having changed nothing.
const (
	statusChanged = 75 // a file or the index has changed since the survey, or the index is locked
	StatusMoved   = 76 // HEAD has moved since the survey
)

// sumFunction defines a shell function that prints checksums of the files in a list, so that an edit to any of
// them shows.
const sumFunction = `
sum_files() {
	xargs -0 sh -c '[ $# = 0 ] || find "$@" -prune \( -type f -exec cksum {} + -o -type l -exec readlink {} \; \)' sh <"$1" 2>/dev/null || true
}
`

// surveyScript takes the stage, the git folder and the token. It notes how the files
// and the index are before a pass reads them. A copy of the index keeps its time, by
// which git tells which entries it can trust.
const surveyScript = sumFunction + `
sum_files "$1/paths" >"$1/sum"
rm -f "$2/index.hmz-$3"*
[ ! -e "$2/index" ] || cp -p "$2/index" "$2/index.hmz-$3.old"
[ ! -e "$2/index" ] || cp -p "$2/index.hmz-$3.old" "$2/index.hmz-$3"`

// switchScript is the one step of a pass that changes the checkout. It takes a moment and
// ignores signals, so it ends even if hmz is killed. The lock on the index holds the token,
// by which a later run tells it from a lock of the user's.
const switchScript = sumFunction + `
stage=$1 index=$2/index own=$2/index.hmz-$3 token=$3 locks=$4 head=$5 ref=$6 old=$7 new=$8
trap '' HUP INT PIPE TERM
each() { [ ! -s "$stage/$1" ] || xargs -0 -n 200 sh -ec "$2" "$3" <"$stage/$1"; }

if [ -n "$locks" ]; then
	echo "$token" >"$own.token"
	if ! ln "$own.token" "$index.lock" 2>/dev/null; then # some disks have no hard links
		[ ! -e "$index.lock" ] || exit 75
		(set -C; echo "$token" >"$index.lock")
	fi
	trap 'rm -f "$index.lock"' EXIT
	[ -z "$head" ] || [ "$(quiet_git rev-parse HEAD --symbolic-full-name HEAD)" = "$head" ] || exit 76
	[ ! -e "$index" ] || [ "$(cksum <"$index")" = "$(cksum <"$own.old")" ] || exit 75
fi
[ "$(sum_files "$stage/paths")" = "$(cat "$stage/sum")" ] || exit 75

: >"$stage/begun"
each deletions 'rm -f "$@"' sh
each emptied 'rmdir "$@" 2>/dev/null || true' sh
each submodules 'mkdir -p "$@"' sh
# One mv takes all the files that follow each other in a folder.
each moves 'folder=
for file; do
	if [ "${file%/*}" != "$folder" ]; then
		[ -z "$folder" ] || mv -f "$@" "$folder/"
		set --
		folder=${file%/*}
		[ -d "$folder" ] || mkdir -p "$folder"
	fi
	[ -L "$file" ] || [ ! -d "$file" ] || find "$file" -depth -type d -exec rmdir {} +
	set -- "$@" "$0/$file"
done
mv -f "$@" "$folder/"' "$stage/new"
[ -n "$locks" ] || exit 0
[ ! -e "$own" ] || mv -f "$own" "$index"
[ -z "$ref" ] || quiet_git -c core.fsync=reference update-ref -m "hmz: land" "$ref" "$new" "$old"

# The rest only saves the next git command from reading the new files.
trap 'exit 0' HUP INT TERM
cp -p "$index" "$own" && (export GIT_INDEX_FILE="$own"; quiet_git -c core.fsync=index update-index -q --unmerged --refresh) && mv -f "$own" "$index" || true`

// unlockScript takes the git folder and the token, and removes the lock on the index if it is hmz's.
const unlockScript = `
[ "$(head -c 64 "$1/index.lock" 2>/dev/null | tr -d '\000')" != "$2" ] || rm -f "$1/index.lock"`

// tidyScript takes the staging folder, the git folder and the token.
const tidyScript = `rm -rf "./$1" "$2/index.hmz-$3"*`
