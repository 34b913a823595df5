# What that person can do with any later release, with the run that setup.sh left in ~/notes.
set -eux
cd "$HOME/notes"
hmz epic diff | grep -c '^+more$' | grep -x 2
hmz epic show | grep ' talk '
hmz exec --resume >/dev/null
grep -x 'made-up-0123456789abcdef 40000 2' heard.txt
hmz epic undo
test -z "$(git status --porcelain)"
