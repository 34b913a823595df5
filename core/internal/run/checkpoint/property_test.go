package checkpoint

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var seeds = flag.Int("seeds", 24, "how many random runs TestRandomDamage undoes")

// damage is what an agent may do. Any step may fail, after those before it. The agent
// spares the user's own files, and the end of "shared", whose start it edits.
var damage = []string{
	"echo $N >>a", "edit b $((N%20+1)) agent", "edit shared 1 agent$N", "rm a", "rm -rf src", "rm notes", "echo PORT=$N >.env", "rm .env",
	"mv a src/a$N", "chmod 755 b", "chmod 700 src", "mkdir -p new/$N; echo x >new/$N/x", "rm -rf src; echo file >src", "rm -rf a; mkdir a; echo x >a/x",
	"rm -rf src; ln -s ../outside src", "ln -sf ../outside/file b; mv b link$N", "rm .gitignore", "echo '*' >.gitignore", "mkfifo pipe$N",
	`printf '\0\1\2' >binary`, ": >b", "git init -q nested$N",

	"git add a b src", "git add -f .env", "git rm -q --cached b", "git update-index --assume-unchanged a", "git read-tree --empty",
	"rm .git/index", "echo junk >.git/index", "touch .git/index.lock", "git update-index --index-version 4", "git update-index --split-index",

	"git commit -qm $N --allow-empty", "git commit -qm $N a b", "git commit -q --amend -m $N", "git reset -q --soft HEAD~", "git checkout -qb branch$N",
	"git checkout -q --detach", "git branch -qD old", "git branch -f old", "git branch -qD old; git branch old/$N", "git tag -d v1", "git tag tag$N",
	"git update-ref -d refs/heads/main", "git stash drop -q", "git pack-refs --all", "echo junk >.git/refs/heads/main", "echo junk >.git/packed-refs",
	"rm .git/packed-refs", "rm -rf .git/refs", "echo junk >.git/HEAD", "rm .git/HEAD",

	"rm -rf .git", "rm -rf .git; git init -q", "rm -rf .git; echo 'gitdir: ../outside' >.git", "rm -rf .git; ln -s ../outside .git",
	"rm -rf .git/objects", "rm -f .git/objects/pack/*.idx", `for f in .git/objects/pack/*.pack; do rm "$f"; echo junk >"$f"; done`,
	"git reflog expire --expire=now --all; git gc -q --prune=now", "rm -rf .git/logs", "echo junk >.git/config", "git config core.bare true",
}

// edits are the user's. They touch no line that the agent does.
var edits = []string{
	"echo $N >>mine", "echo $N >mine$N", "edit shared 20 user$N", "mkdir -p own/$N; echo $N >own/$N/x", "rm -f spare", "chmod 711 mine", "ln -s mine to$N",
}

// laterGit is the user's work in a repository that the agent has left sound.
var laterGit = []string{
	"git status", "git add -f mine", "git add -f mine; git commit --allow-empty -qm user$N mine", "git gc -q", "git branch user$N $FIRST",
}

// TestRandomDamage has an agent wreck a workspace, over a run and its resumes, some of them
// killed. A user edits between them and afterwards. A twin of the workspace gets only the user's edits.
func TestRandomDamage(t *testing.T) {
	t.Parallel()
	const setUp = project + `seq 20 >shared; echo mine >mine; echo spare >spare; git add shared mine; git commit -qm second
		git branch old HEAD~; git tag -am v v1; git gc -q; edit b 5 stashed; git stash -q; edit a 2 staged; git add a; edit a 3 unstaged`
	original := newStage(t, setUp)
	first := strings.TrimSpace(original.sh("git rev-parse old"))
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			pick := func(from []string) string {
				step := fmt.Sprintf("N=%d; FIRST=%s; %s", random.IntN(1e6), first, from[random.IntN(len(from))])
				t.Log(step)
				return step
			}
			clone := fmt.Sprintf("cp -a %q/. .; mkdir ../outside; echo outside >../outside/file", original.dir)
			s, twin := newStage(t, clone), newStage(t, clone)
			user := func(step string) {
				// One date for both, so that a commit of the user's gets the same name in each.
				step = "export GIT_AUTHOR_DATE='2020-01-01 00:00 +0000' GIT_COMMITTER_DATE='2020-01-01 00:00 +0000'; " + step
				s.sh(step)
				twin.sh(step)
			}
			// In every other case the agent only edits and commits, and the user goes on to use git.
			harms := damage
			gentle := seed%2 == 1
			if gentle {
				harms = []string{"echo $N >>a", "rm -rf src", "edit shared 1 agent$N", "git add a b", "git commit -qm $N a shared", "git commit -qm $N", "git tag tag$N", "git gc -q"}
			}
			for earlier, runs := "", 1+random.IntN(3); runs > 0; runs-- {
				w, _ := s.begin(earlier)
				for range 1 + random.IntN(6) {
					s.sh("(" + pick(harms) + ") || :")
				}
				if earlier = s.last.Name; random.IntN(4) == 0 {
					t.Log("killed")
					s.kill(w)
					s.diff()
				} else {
					s.finish(w)
				}
				for range random.IntN(3) {
					user(pick(edits))
				}
			}
			for n := random.IntN(4); gentle && n > 0; n-- {
				user(pick(laterGit))
			}
			wrecked, outside := s.files(false), s.sh("ls -lR ../outside; cat ../outside/file")
			s.diff()
			s.undo()
			s.expectSame("after the undo", s.state(), twin.state())
			s.expect("ls -lR ../outside; cat ../outside/file", strings.TrimSpace(outside))
			s.undo()
			s.expectSame("after the undo of the undo", s.files(false), wrecked)
		})
	}
}
