# What a person does before the runs that TestWriteShippedRuns keeps.
set -eu
git config --global user.name Gardener
git config --global user.email gardener@example.invalid
echo '*.log' >.gitignore
git init -q -b main --template=
git add -A
git commit -q -m first
