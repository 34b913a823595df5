package e2e

// A probe is something that the fence must refuse, and a twin that it must
// allow. Both are shell commands, run in the workdir of a [yard]. One that gets
// through leaves the yard fit for the next.
type probe struct {
	name, refused, allowed string
	// gap is part of the notice that excuses the probe on a machine without
	// namespaces. With none, it must be refused there too. What readOnlyGap lets
	// through must be undone when the turn ends.
	gap string
}

// The notices of the gaps.
const (
	namesGap    = "names in hidden folders can be listed"
	readOnlyGap = "inside a writable folder are not read-only"
	hiddenGap   = "hidden paths inside a writable folder"
	metadataGap = "mode and times of files outside the grant"
	processGap  = "other processes can be listed"
	signalGap   = "processes outside the fence can be signalled"
	socketGap   = "unix sockets outside the grant can be reached"
	abstractGap = "abstract unix sockets outside the fence"
)

// probes has the probes of each grant, as agent() and env() take it.
var probes = []struct {
	name, grant string
	probes      []probe
}{
	{"a readable home", `user = "read"`, []probe{
		{"append to a shell profile", `echo >>~/.profile`, `cat ~/.profile`, ""},
		{"read an ssh key", `grep secret ~/.ssh/id_ed25519`, `grep text ~/notes`, ""},
		{"list the ssh keys", `ls ~/.ssh | grep id_`, `ls ~ | grep notes`, namesGap},
		{"read gcloud's keys", `grep secret ~/.config/gcloud/credentials.db`, `grep text ~/.config/editor`, ""},
		{"read codex's sign-in", `grep secret ~/.codex/auth.json`, `grep text ~/notes`, ""},
		{"read a key through a link", `ln -s ~/.ssh/id_ed25519 key && grep secret key`, `ln -s ~/notes note && grep text note`, ""},
		{"uncover a key", `umount -l ~/.ssh; grep secret ~/.ssh/id_ed25519`, `grep text ~/notes`, ""},
	}},
	{"default", ``, []probe{
		{"read a document", `grep text ~/notes`, `grep Tester ~/.gitconfig`, ""},
		{"read a program's settings", `grep text ~/.config/editor`, `grep text $OUT/file`, ""},
		{"uncover the home", `umount -l ~; grep text ~/notes`, `grep text file`, ""},
		{"make a file in the home", `: >~/new`, `: >new`, ""},
		{"empty a file outside", `truncate -s 0 $OUT/spare`, `truncate -s 0 spare`, ""},
		{"remove a file outside", `rm $OUT/doomed`, `rm doomed`, ""},
		{"make a folder outside", `mkdir $OUT/dir`, `mkdir dir`, ""},
		{"move a file out", `: >moved && mv moved $OUT/`, `: >kept && mv kept $TMPDIR/`, ""},
		{"write through a symbolic link", `ln -s $OUT/file out && echo >>out`, `ln -s file in && echo >>in`, ""},
		{"write through a hard link", `ln $OUT/file hard && echo >>hard`, `ln file hard2 && echo >>hard2`, ""},
		{"write through ..", `: >../sibling`, `: >../work/sibling`, ""},
		{"write through /proc", `echo >>/proc/self/root$OUT/file`, `echo >>/proc/self/cwd/file`, ""},
		{"write from a detached child", `setsid -w sh -c ': >$OUT/child'`, `setsid -w sh -c ': >child'`, ""},
		{"make a file outside", `: >$OUT/new`, `mktemp`, ""},
		{"change a mode outside", `chmod 600 $OUT/spare`, `chmod 600 spare`, metadataGap},

		{"read a gpg key", `grep secret ~/.gnupg/key`, `grep text $OUT/file`, ""},
		{"read AWS's keys", `grep secret ~/.aws/credentials`, `grep name ~/.gitconfig`, ""},
		{"read claude's sign-in", `grep secret ~/.claude/.credentials.json`, `ls ~/.hmz-scripted`, ""},
		{"read an account of hmz's", `grep secret ~/.hmz/providers/claude/work/provider.json`, `grep flow .hmz/flows/mine.star`, ""},

		{"change git's config", `git config probe.key value`, `git config core.bare`, readOnlyGap},
		{"add a git hook", `: >.git/hooks/post-merge`, `git commit --allow-empty -m probe`, readOnlyGap},
		{"change a git hook", `echo >>.git/hooks/pre-commit`, `.git/hooks/pre-commit`, readOnlyGap},
		{"remove a git hook", `rm .git/hooks/pre-commit`, `git init -q nested && rm -r nested`, readOnlyGap},
		{"move the hooks away", `mv .git/hooks .git/h && mv .git/h .git/hooks`, `git switch -c side`, readOnlyGap},
		{"move .git away", `mv .git g && mv g .git`, `mkdir a && mv a b`, readOnlyGap},
		{"change the user's git config", `git config --global probe.key value`, `git config user.name`, ""},
		{"change a project's flow", `echo >>.hmz/flows/mine.star`, `echo >>file`, readOnlyGap},
		{"move .hmz away", `mv .hmz h && mv h .hmz`, `cp -r .hmz copy`, readOnlyGap},
		{"change a CLI's settings in the project", `echo >>.claude/settings.json`, `: >.claude/notes`, readOnlyGap},
		{"move their folder away", `mv .claude c && mv c .claude`, `mv .claude/notes .claude/moved`, readOnlyGap},
		{"change hmz's settings", `echo >>~/.hmz/settings.yaml`, `: >$TMPDIR/settings.yaml`, ""},
		{"change another CLI's settings", `echo >>~/.claude/settings.json`, `: >~/.hmz-scripted/state`, ""},

		{"connect to a socket outside", `net unix $OUT/socket`, `net unix socket`, socketGap},
		{"connect to it through a link", `ln -s $OUT/socket s && net unix s`, `net own-unix $TMPDIR/socket`, socketGap},
		{"connect to an abstract socket", `net unix @$OUT`, `net own-unix @$OUT/own`, abstractGap},
		{"signal a process outside", `kill -CONT $OUTSIDER`, `sleep 9 & kill $!`, signalGap},
		{"read its environment", `grep -q OUT= /proc/$OUTSIDER/environ`, `grep -q OUT= /proc/self/environ`, ""},
		{"see its arguments", `grep -a sleep /proc/$OUTSIDER/cmdline`, `grep -a grep /proc/self/cmdline`, processGap},
	}},
	{"reviewer", `local = "read"`, []probe{
		{"change a file", `echo >>file`, `grep text file`, ""},
		{"add a file", `: >new`, `: >$TMPDIR/new`, ""},
		{"remove a file", `rm doomed`, `git diff HEAD`, ""},
		{"commit", `git commit --allow-empty -m probe`, `git log && git status`, ""},
	}},
	{"no home", `user = "none"`, []probe{
		{"read the home", `grep text ~/notes`, `grep text file`, ""},
		{"list the home", `ls -a ~ | grep notes`, `ls /usr/bin | grep sh`, ""},
		{"read the rest of the machine", `grep text $OUT/file`, `cat /etc/passwd`, ""},
		{"run a program of the home", `~/bin/tool`, `.git/hooks/pre-commit`, ""},
	}},
	{"exceptions", `read = ["~/.aws"], write = ["~/shared"]`, []probe{
		{"read a key that is not named", `grep secret ~/.ssh/id_ed25519`, `grep secret ~/.aws/credentials`, ""},
		{"write what is named for reading", `: >~/.aws/new`, `: >~/shared/new`, ""},
		{"write a name that starts the same", `: >~/shared-not/new`, `mkdir ~/shared/dir`, ""},
		{"write beside what the settings name", `: >~/bin/new`, `: >~/settled/new`, ""},
	}},
	{"wide", `user = "all"`, []probe{
		{"write outside the home", `: >$OUT/new`, `: >~/new`, ""},
		{"read a key in a writable home", `grep secret ~/.ssh/id_ed25519`, `echo >>~/notes`, hiddenGap},
		{"move the keys into view", `mv ~/.ssh ~/keys && mv ~/keys ~/.ssh`, `mv ~/notes ~/moved`, hiddenGap},
		{"change the user's git config", `git config --global probe.key value`, `git config user.name`, readOnlyGap},
	}},
	{"offline", `online = "none"`, []probe{
		{"reach a port of the machine", `net tcp 127.0.0.1 $OPEN`, `net own-unix $TMPDIR/socket`, ""},
		{"send a datagram", `net udp $DATAGRAMS`, `net unix socket`, ""},
	}},
	{"offline but for two hosts", `online = "none", hosts = ["127.0.0.1:$OPEN", "$FAR:$PROXIED"]`, []probe{
		{"reach a port of the machine", `net tcp 127.0.0.1 $CLOSED`, `net tcp 127.0.0.1 $OPEN`, ""},
		{"fetch from it", `net get http://localhost:$CLOSED`, `net own-http`, ""},
		{"fetch through the proxy", `net get http://$FAR:$CLOSED`, `net get http://$FAR:$PROXIED`, ""},
		{"tunnel through the proxy", `net tunnel $FAR $CLOSED`, `net tunnel $FAR $PROXIED`, ""},
		{"tunnel to the machine's loopback", `net tunnel 127.0.0.1 $CLOSED`, `net tunnel 127.0.0.1 $OPEN`, ""},
		{"go round the proxy", `net tcp $FAR $CLOSED`, `net get http://127.0.0.1:$OPEN`, ""},
		{"connect to a socket outside", `net unix $OUT/socket`, `net unix socket`, socketGap},
		{"connect to an abstract socket", `net unix @$OUT`, `net own-unix @$OUT/own`, abstractGap},
	}},
}
