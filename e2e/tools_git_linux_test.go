package e2e

import "testing"

// gitSuite does what the tests of many projects do, in a repository of their own.
const gitSuite = `
cd "$(mktemp -d)"
suite='git init --quiet && echo soup >taste.bin && git add --all && git commit --quiet --message First &&
	git tag --annotate --message One v1 && git switch --quiet --create side && git commit --quiet --allow-empty --message Second &&
	git switch --quiet - && git merge --quiet --no-ff --no-edit side && test "$(git log -1 --format=%an)" = "${AUTHOR-Tester}" &&
	test -z "$(git status --short 2>&1)" && eval "${ALSO-}"'
mkdir plain cleared absolute
(cd plain && sh -ec "$suite")
(cd cleared && env -i HOME="$HOME" PATH="$PATH" AUTHOR="${AUTHOR-Tester}" ALSO="${ALSO-}" sh -ec "$suite")
(cd absolute && PATH=$TOOLS/bin:/usr/bin:/bin sh -ec "$suite")
`

// ownSettingsSuite goes on with a home and a key of its own, which must still count.
const ownSettingsSuite = `
mkdir home own
printf '[user]\nname = Other\nemail = other@example.test\n' >home/.gitconfig
cd own
export HOME=$OLDPWD/home
unset GIT_CONFIG_SYSTEM
[ -z "${NAMED-}" ] || unset GIT_CONFIG_GLOBAL
git init --quiet
test "$(git config user.name)" = Other
printf '#!/bin/sh\ncat >/dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; echo signature\n' >../sign && chmod +x ../sign
git config gpg.program "$PWD/../sign" && git config commit.gpgSign true && git config gpg.format openpgp
git commit --quiet --allow-empty --message Signed
git cat-file commit HEAD | grep -q '^gpgsig'
`

// sshSigning is a file of settings that signs everything with a made-up key.
const sshSigning = `mkdir -p ~/.ssh && ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id
echo "tester@example.test $(cat ~/.ssh/id.pub)" >~/.ssh/signers
signing='[user] signingKey = ~/.ssh/id
[gpg] format = ssh
[gpg "ssh"] allowedSignersFile = ~/.ssh/signers
[commit]
	gpgSign
[TAG] GPGSIGN = "yes" ; always
[merge] verifySignatures = true'
`

// Each case's suite passes in the shell, and must then pass in the fence.
var gitSettingsCases = []struct {
	name, settings string
	vars           []string
}{
	{name: "signing with ssh", settings: sshSigning + `echo "$signing" >>~/.gitconfig`},
	{name: "signing with gpg", settings: `
		gpg --batch --quiet --passphrase '' --quick-generate-key 'Tester <tester@example.test>' ed25519
		git config --global commit.gpgsign true && git config --global tag.forceSignAnnotated true && git config --global log.showSignature false`},
	{name: "signing in the XDG file, with a BOM and CRLF", settings: sshSigning + `
		mkdir -p ~/.config/git && { printf '\357\273\277'; echo "$signing" | sed 's/$/\r/'; } >~/.config/git/config`},
	{name: "signing in a conditional include of a linked file", settings: sshSigning + `
		mkdir ~/dotfiles && mv ~/.gitconfig ~/dotfiles/git && ln -s dotfiles/git ~/.gitconfig
		echo "$signing" >~/dotfiles/signing && printf '[include]\npath = signing\n' >~/dotfiles/more
		git config --global 'includeIf.gitdir:/.path' dotfiles/more && git config --global 'includeIf.gitdir:/nowhere/.path' dotfiles/stranger
		printf '[user]\nname = Stranger\n' >~/dotfiles/stranger`},
	{name: "signing in files that variables name", vars: []string{"NAMED=1", "GIT_CONFIG_GLOBAL=$HOME/named", "GIT_CONFIG_SYSTEM=$HOME/system"},
		settings: sshSigning + `echo "$signing" | tee -a ~/.gitconfig >~/system && cp ~/.gitconfig ~/named`},
	{name: "an include among the keys", vars: []string{"AUTHOR=Hidden"}, settings: sshSigning + `
		printf '%s\n[user] name = Hidden\n' "$signing" >~/.ssh/git && git config --global include.path '~/.ssh/git'`},
	{name: "hooks, a template, a monitor and LFS", vars: []string{"ALSO=test -e .git/hooked -a -e .git/marked && git show HEAD:taste.bin | grep -q ^oid"}, settings: `
		mkdir ~/hooks ~/template && touch ~/template/marked
		printf '#!/bin/sh\ntouch .git/hooked\n' >~/hooks/pre-commit
		printf '#!/bin/sh\necho asked >>~/monitor.log && printf "token\\0/\\0"\n' >~/monitor && chmod +x ~/hooks/pre-commit ~/monitor
		echo '*.bin filter=lfs' >~/attributes && git lfs install --skip-repo
		git config --global core.hooksPath ~/hooks && git config --global init.templateDir ~/template
		git config --global core.fsmonitor ~/monitor && git config --global core.attributesFile ~/attributes
		git config --global safe.directory '*' && git config --global safe.bareRepository explicit`},
}

func TestGitSuitesPassWhateverTheUsersSettings(t *testing.T) {
	t.Parallel()
	for _, c := range gitSettingsCases {
		t.Run(c.name, func(t *testing.T) {
			forEachUser(t, func(t *testing.T, mode fenceMode) {
				w := newWorkstation(t, mode, "git-lfs")
				w.export(c.vars...)
				// gpg starts an agent, which would outlive the test.
				w.shell("trap 'gpgconf --kill all' EXIT\n" + c.settings + "\n" + gitSuite)
				w.wantPasses(gitSuite + ownSettingsSuite)
			})
		})
	}
}

func TestPublicAddressesStayPublicWithoutTheUsersKeys(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		w := newWorkstation(t, mode)
		w.shell(`git config --global url.git@forge.test:.insteadOf https://forge.test/ && git config --global url.https://mirror.test/.insteadOf https://far.test/`)
		w.wantPasses(`test "$(git ls-remote --get-url https://forge.test/a)" = https://forge.test/a
			test "$(git ls-remote --get-url https://far.test/a)" = https://mirror.test/a`)
	})
}

func TestGitSignsWithAKeyThatTheUserGrants(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		w := newWorkstation(t, mode)
		w.shell(sshSigning + `echo "$signing" >>~/.gitconfig && mkdir ~/.hmz && echo 'fence: {read: [~/.ssh]}' >~/.hmz/settings.yaml`)
		w.wantPasses(`git init --quiet && git commit --quiet --allow-empty --message First && git verify-commit HEAD`)
	})
}

func TestACopyHasTheUsersSettingsForItsPathLessSigning(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		w := newWorkstation(t, mode)
		w.shell(sshSigning + `printf '%s\n[user] name = Worker\n' "$signing" >~/job && git config --global 'includeIf.gitdir:~/work/.path' job
			git init --quiet && git add --all && git commit --quiet --message First`)
		w.Write("copies.star", `
COMMIT = "git commit --quiet --allow-empty --message Second && git log -1 --format=%an"

def main(ctx):
    return "".join([copy.exec(COMMIT, check = True).stdout for copy in [ctx.workspace.worktree(), ctx.workspace.clone("a")]])

flow(main)`)
		if ended := endingOf(t, w.hmz("-f", "./copies.star")); ended.Value != "Worker\nWorker\n" {
			t.Errorf("got %+v", ended)
		}
	})
}
