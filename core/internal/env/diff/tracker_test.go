package diff_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/env/diff"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/machine"
)

// A countingMachine counts the processes that a tracker starts.
type countingMachine struct {
	machine.Local
	t      *testing.T
	starts atomic.Int64
	wholes atomic.Int64 // those in which git looks at all the files
}

func (m *countingMachine) PrivateDir(context.Context) (string, error) { return m.t.TempDir(), nil }

func (m *countingMachine) Start(ctx context.Context, command machine.Command) (machine.Process, error) {
	m.starts.Add(1)
	if strings.Contains(command.Argv[2], " add ") && command.Argv[len(command.Argv)-1] == "." {
		m.wholes.Add(1)
	}
	return m.Local.Start(ctx, command)
}

// tracked is a repository, and a tracker of one of its folders.
type tracked struct {
	*diff.Tracker
	*countingMachine
	env *environment.Environment
}

// track fills a folder of a new repository with that many files, and runs a script there.
func track(t *testing.T, folder string, files int, script string) tracked {
	t.Helper()
	top := envtest.Repo(t, "mkdir -p "+folder+"/bulk")
	e := top.At(filepath.Join(top.Dir, folder), false)
	for i := range files {
		envtest.Check(t, os.WriteFile(fmt.Sprint(e.Dir, "/bulk/", i), nil, 0o644))
	}
	envtest.Run(t, e, script)
	settle()
	m := &countingMachine{t: t}
	counted := *e
	counted.Machine = m
	tracker, err := diff.NewTracker(t.Context(), &counted)
	envtest.Check(t, err)
	t.Cleanup(func() { tracker.Close() })
	return tracked{tracker, m, e}
}

// settle waits until the files' stamps can be trusted.
func settle() { time.Sleep(30 * time.Millisecond) }

// turn returns the patch of what work does.
func (r tracked) turn(work func()) string {
	r.t.Helper()
	envtest.Check(r.t, r.Mark(r.t.Context()))
	work()
	patch, err := r.SinceMark(r.t.Context())
	envtest.Check(r.t, err)
	return patch
}

func (r tracked) script(script string) func() { return func() { envtest.Run(r.t, r.env, script) } }

// warm takes turns until a tracker of a large tree listens to the kernel.
func (r tracked) warm() {
	for range 4 {
		r.turn(func() {})
	}
}

const large = 2100

// The edits name two paths $a and $b, a folder $d and a number $n. Any of them may fail.
var edits = []string{
	`echo $n > "$a"`, `echo $n > "$a"`, `echo $n >> "$a"`, `mkdir -p "$d"; echo $n > "$d/f"`, `mkdir -p "$a/deep"; echo $n > "$a/deep/x.log"`,
	`rm -rf "$a"`, `rm -rf "$d"; echo $n > "$d"`, `mv "$a" "$b"`, `mv "$d" "$b"`, `chmod +x "$a"`, `touch "$a"`, `mkdir "$a"`,
	`ln -sfn "$d" "$a"`, `ln "$a" "$b"`,
	`cp -p "$a" ~/old; echo $n > "$a"; touch -r ~/old "$a"; touch "$a"`, `echo $n > bulk/7`, `rm bulk/$((n % 50))`,
	`mkdir -p build/sub; echo $n > build/sub/out`, `echo $n > build/kept`, `echo $n > "$d/x.log"`, `mkdir -p .hmz; echo $n > .hmz/x`,
	`echo "${d##*/}/" > .gitignore`, `printf 'build/\n*.log\n' > .gitignore`, `echo f > "$d/.gitignore"`, `echo build > "$(git rev-parse --show-toplevel)/.gitignore"`,
	`echo "${a##*/}" > "$(git rev-parse --git-path info/exclude)"`, `git config --global core.excludesFile '~/ignore'`, `echo "${d##*/}" > ~/ignore`,
	`git init -q "$d"; git -C "$d" commit -q --allow-empty -m $n`, `rm -rf "$d/.git"`, `commit`, `git reset -q --hard`, `echo '*.log -diff' > .gitattributes`,
}

// unseenEdit has no event. Between two turns it would count in the second, if that changed the same file.
const unseenEdit = `ln "$a" ~/link; test -f ~/link && echo $n >> ~/link; rm ~/link`

var (
	someFolders = []string{"src", "src/in", "doc", ":odd [a]*", "sub", "build"}
	someFiles   = []string{"a", "b.log", "src/f", "src/in/f", "doc/f", "sub/f", ":odd [a]*/f", "é\tx", "src/in"}
)

// plainLook is what a tracker must equal. It has git look at everything, and prints the patch since it last did.
const plainLook = `
export GIT_INDEX_FILE=~/index
[ -e ~/index ] || { cp -p "$(env -u GIT_INDEX_FILE git rev-parse --git-path index)" ~/index; git write-tree > ~/tree; }
env -u GIT_INDEX_FILE git ls-files -z --stage --full-name -ci --exclude-standard | git update-index -z --index-info
git add --all --ignore-errors -- . ':(exclude,glob).hm[z]/**' 2>/dev/null || [ $? = 1 ]
git -c core.quotePath=false diff-index --cached --patch --find-renames "$(cat ~/tree)" -- .
git write-tree > ~/tree`

func TestTrackerAgreesWithGit(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			pick := func(from []string) string { return from[random.IntN(len(from))] }
			r := track(t, []string{".", ".", "pkg/app"}[seed%3], []int{large, 3, large, large}[seed%4], `
				mkdir -p src/in doc build; for f in a src/f src/in/f doc/f build/kept; do echo $f > $f; done
				commit; printf 'build/\n*.log\n' > .gitignore`)
			var history []string
			edit := func(count int, edits ...string) string {
				var lines strings.Builder
				for range count {
					fmt.Fprintf(&lines, "a='./%s' b='./%s' d='./%s' n=%d; { %s; } >/dev/null\n", pick(someFiles), pick(someFiles), pick(someFolders), random.IntN(900)+100, pick(edits))
				}
				script := lines.String()
				history = append(history, script)
				return envtest.Run(t, r.env, "set +e\n"+script+"set -e"+plainLook)
			}
			edit(0)
			r.warm()
			for range rounds {
				if random.IntN(3) == 0 {
					edit(1, edits...) // between two turns
					settle()
				}
				history = append(history, "# a turn\n")
				var want string
				got := r.turn(func() { want = edit(random.IntN(3), append([]string{unseenEdit}, edits...)...) })
				if got != want {
					t.Fatalf("after\n%s\ngot\n%s\nwant\n%s", strings.Join(history, ""), got, want)
				}
			}
		})
	}
}

const seeds, rounds = 4, 12

func TestTrackerStartsGitOnlyForChanges(t *testing.T) {
	r := track(t, ".", large, `echo 1 > a; echo deps > .gitignore; commit; cp -r bulk deps`)
	r.warm()
	starts := r.starts.Load()
	if patch := r.turn(r.script(`echo 2 > deps/1; git tag t`)); patch != "" || r.starts.Load() != starts {
		t.Errorf("a turn that changed nothing started %d processes, and has the patch %q", r.starts.Load()-starts, patch)
	}
	wholes := r.wholes.Load()
	for i := range 2 {
		if patch := r.turn(r.script(fmt.Sprint("echo line", i, " >> a"))); !strings.HasSuffix(patch, fmt.Sprint("\n+line", i, "\n")) || strings.Count(patch, "+line") != 1 {
			t.Errorf("got the patch %q", patch)
		}
	}
	if r.wholes.Load() != wholes {
		t.Error("git looked at all the files for a change to one")
	}
}

// The kernel has no event for either kind of write.
func TestTrackerSeesWritesWithoutEvents(t *testing.T) {
	r := track(t, ".", large, `mkdir m l; echo aaaa > m/mapped; echo 1 > l/linked; commit`)
	file, err := os.OpenFile(r.env.Dir+"/m/mapped", os.O_RDWR, 0)
	envtest.Check(t, err)
	defer file.Close()
	mapped, err := unix.Mmap(int(file.Fd()), 0, 4, unix.PROT_WRITE, unix.MAP_SHARED)
	envtest.Check(t, err)
	defer unix.Munmap(mapped) //nolint:errcheck // the test is over
	r.warm()
	if patch := r.turn(func() { copy(mapped, "bbbb") }); runtime.GOOS == "linux" && !strings.Contains(patch, "+bbbb") {
		t.Errorf("a write through a mapping has the patch %q", patch)
	}
	settle()
	r.warm()
	r.script(`ln l/linked ~/link; echo before >> ~/link; rm ~/link`)()
	settle()
	if patch := r.turn(func() {}); patch != "" {
		t.Errorf("a write from before the turn is in its patch: %q", patch)
	}
	if patch := r.turn(r.script(`ln l/linked ~/link; echo during >> ~/link`)); !strings.HasSuffix(patch, " before\n+during\n") {
		t.Errorf("a write through a hard link has the patch %q", patch)
	}
}

func TestRenewedTrackerIsAsNew(t *testing.T) {
	r := track(t, ".", 0, `echo forced > .gitignore; echo 1 > forced; echo 1 > late`)
	r.turn(r.script(`echo late >> .gitignore; git add -f forced`))
	r.Renew()
	if patch := r.turn(r.script(`echo 2 > late; echo 2 > forced`)); strings.Contains(patch, "late") || !strings.Contains(patch, "forced") {
		t.Errorf("got the patch %q", patch)
	}
}

func TestTrackerFollowsForcedAndBackdatedFiles(t *testing.T) {
	for folder, files := range map[string]int{".": 0, "pkg": large} {
		t.Run(folder, func(t *testing.T) {
			r := track(t, folder, files, `echo dist > .gitignore; commit`)
			for _, step := range [][2]string{
				{`mkdir dist; echo 1 | tee dist/other > dist/x; git add -f dist/x; git commit -qm x`, "@@\n+1\n"},
				{`echo 2 > dist/x`, "\n-1\n+2\n"},
				{`rm -r dist`, "@@\n-2\n"},
				{`mkdir dist; echo 3 > dist/x`, "@@\n+3\n"},
				{`echo one > s; touch -d 2020-01-01 s`, "@@\n+one\n"},
				{`echo two > s; touch -d 2020-01-01 s`, "\n-one\n+two\n"},
				{`echo six > s; touch -d 2020-01-01 s`, "\n-two\n+six\n"},
			} {
				if patch := r.turn(r.script(step[0])); !strings.HasSuffix(patch, step[1]) || strings.Count(patch, "diff --git") != 1 {
					t.Errorf("in %s, %s has the patch %q", folder, step[0], patch)
				}
			}
		})
	}
}
