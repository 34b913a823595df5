package env_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/env/landing"
	"hmz.local/core/internal/env/snapshot"
	"hmz.local/core/internal/env/unsaved"
	"hmz.local/sdk/plugin/failure"
)

var keepSeeds = flag.Int("keep-seeds", 4, "how many seeds TestNothingIsDestroyed tries")

// doings are what a user or an agent may do in a checkout. F is a path, and V a line that nothing else has.
var doings = []string{
	"put F V", "put F V", "put F V; chmod 600 F", "put F V; git add -f F", "put F V; git add -f F; put F V-again",
	"put F V; commit", "put F V; commit; git reset -q --hard HEAD~", "put F V; git stash -qu", "rm -rf F",
	"git update-index --assume-unchanged F; put F V", "git update-index --skip-worktree F; put F V",
	"git rm -rq --cached F; echo /F >> .gitignore; put F V", "rm .gitignore",
	"rm -rf F; put F/inner V", "rm -rf F; git init -q F; (cd F; put inner V; commit; put inner V-again)",
	"git switch -qc V; put F V; commit", "git switch -qd; put F V; commit",
}

// doSomething runs a few doings. Many fail halfway, which makes for more states.
func doSomething(t *testing.T, e *environment.Environment, random *rand.Rand) {
	t.Helper()
	lines := []string{`set +e; exec 2>/dev/null; put() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; };`}
	for range 2 + random.IntN(4) {
		name := []string{"a", "b", "d/c", "new", ".env"}[random.IntN(5)]
		lines = append(lines, strings.NewReplacer("F", name, "V", fmt.Sprintf("v%08x", random.Uint32())).Replace(doings[random.IntN(len(doings))]))
	}
	script := strings.Join(lines, "\n")
	t.Log(e.Dir, script)
	envtest.Run(t, e, script+"\ntrue")
}

// findScript prints every V that lies in its arguments: in a file, or in what a repository's refs, index or reflogs reach.
const findScript = `
	for top; do
		[ -e "$top" ] || continue
		grep -rhE '^v[0-9a-f]{8}' --exclude-dir=objects "$top" || true
		find "$top" -name .git | while read -r found; do (
			cd "${found%/*}"
			git rev-list --objects --no-object-names --all --indexed-objects $REFLOGS | git cat-file --batch | grep -aE '^v[0-9a-f]{8}' || true
		) done
	done | sort -u`

func findable(t *testing.T, e *environment.Environment, reflogs string, folders ...string) []string {
	t.Helper()
	return strings.Fields(envtest.Run(t, e, "REFLOGS="+reflogs+"; set -- "+strings.Join(folders, " ")+findScript))
}

func wantAll(t *testing.T, after string, before, found []string) {
	t.Helper()
	if lost := slices.DeleteFunc(slices.Clone(before), func(line string) bool { return slices.Contains(found, line) }); len(lost) > 0 {
		t.Fatalf("after %s, these are lost: %q", after, lost)
	}
}

// passes allows a refusal, which must have changed nothing.
func passes(t *testing.T, e *environment.Environment, operation func() error) bool {
	t.Helper()
	before := envtest.Run(t, e, envtest.ListAll)
	err := operation()
	if failure.KindOf(err) == failure.Conflict {
		t.Log(err)
		envtest.Expect(t, e, envtest.ListAll, before)
		return false
	}
	envtest.Check(t, err)
	return true
}

func TestNothingIsDestroyed(t *testing.T) {
	for seed := range *keepSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 18))
			e := envtest.Repo(t, "mkdir d; echo 1 | tee a b > d/c; echo .env > .gitignore; commit; echo v00000000 > .env")
			doSomething(t, e, random)
			ref, branch := envtest.TakeSnapshot(t, e), envtest.Run(t, e, "git branch --show-current")
			copy := []func() *environment.Environment{func() *environment.Environment { return envtest.Clone(t, e) }, func() *environment.Environment { return envtest.Worktree(t, e) }}[seed%2]()
			// What the copy began with is no work of its own, and is the user's to replace.
			began := strings.Fields(envtest.Run(t, copy, "grep -rh ^v --exclude-dir=.git . || true"))
			doSomething(t, copy, random)
			doSomething(t, e, random)

			before := findable(t, e, "", e.Dir)
			passes(t, e, func() error { _, err := landing.Apply(t.Context(), e, copy, seed%3 == 0, &envtest.Memo{}); return err })
			wantAll(t, "apply", before, append(findable(t, e, "", e.Dir), began...))

			others := "git for-each-ref refs/heads refs/stash | grep -v 'refs/heads/" + strings.TrimSpace(branch) + "$' || true"
			tips, before := envtest.Run(t, e, others), findable(t, e, "", e.Dir)
			if !passes(t, e, func() error { return snapshot.Rewind(t.Context(), e, ref, &envtest.Memo{}, envtest.Unheard) }) {
				t.Error("a rewind to a snapshot was refused")
			}
			wantAll(t, "rewind", before, findable(t, e, "", e.Dir))
			envtest.Expect(t, e, others+"; git branch --show-current", tips+branch)

			before = findable(t, e, "--reflog", e.Dir, copy.Dir)
			reason, err := unsaved.InCopy(t.Context(), copy, nil)
			envtest.Check(t, err)
			saved := envtest.SaveUnsaved(t, copy, e)
			if reason == "" && saved != "" {
				t.Error("gc would remove a copy that has something of its own")
			}
			envtest.Run(t, e, "rm -rf "+copy.Dir+"; git worktree prune")
			if saved != "" {
				envtest.Run(t, e, `for b in $(find `+saved+` -name '*.bundle'); do git fetch -q $b "+refs/*:refs/saved/*"; done`)
			}
			wantAll(t, "remove", before, append(findable(t, e, "--reflog", e.Dir, filepath.Join(saved, "files")), began...))
		})
	}
}
