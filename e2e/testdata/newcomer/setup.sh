# What a person does before the two runs that TestWriteRelease keeps.
set -eu
commit() {
	git -C "$1" init -q -b main
	git -C "$1" add -A
	git -C "$1" commit -q -m first
}

echo made-up-secret-key | hmz secret set team-key
echo made-up-stored-key | hmz account add scripted@paid --url "$MODEL_URL"
hmz runtime add ssh box host=box.invalid user=me port=2222 workdir=/srv/work

commit /mnt/origin
mkdir -p /mnt/team/flows/greet/1.0.0
cat >/mnt/team/flows/greet/1.0.0/flow.yaml <<END
name: greet
version: 1.0.0
repo: file:///mnt/origin
commit: $(git -C /mnt/origin rev-parse HEAD)
END
commit /mnt/team
hmz flowverse add /mnt/team
hmz flow install greet

chmod 755 "$HOME/bin/hmz-plugin-pinned"
hmz plugin pin pinned --cli '>=1.2, <2'
commit /mnt/project

# A run and its resume, which share a journal and a conversation, and have a checkpoint and a sealed secret.
cd "$HOME/notes"
commit .
NOTES_TOKEN=made-up-0123456789abcdef hmz exec -f ./talk.star -a scripted made-up-0123456789abcdef >/dev/null || test $? = 1
hmz exec --resume >/dev/null || test $? = 1
