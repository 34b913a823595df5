package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

func TestRewindApplyAndRemoveLoseNothingOnAnyMachine(t *testing.T) {
	t.Parallel()
	flow := filepath.Join(rig.Checkout(), "e2e/testdata/machines/keeps.star")
	for _, backend := range []string{"local", "ssh", "docker"} {
		t.Run(backend, func(t *testing.T) {
			skipAsSlow(t, "docker")
			t.Parallel()
			h := newHeap(t)
			target, workdir := targetFor(t, h.Project, backend), filepath.Join(sandbox.TempDir(t), "there")
			h.sh(`git init -qb main "$1"; cd "$1"; git config user.name Test; git config user.email test@localhost
				echo sample >.env; git add .env; git commit -qm old; git tag old
				git rm -q .env; printf '.env\nout\n' >.gitignore; seq 9 >local.conf; echo 1 >key; git add .; git commit -qm new
				echo real >.env; chmod 600 key; git update-index --assume-unchanged local.conf; sed -i s/1/mine/ local.conf`, workdir)
			done := h.Run("exec", "-f", flow, "-e", "there="+target.spec+workdir)
			if done.Code != 0 {
				t.Fatalf("%+v", done)
			}
			for _, said := range []string{"git restore --overlay --source=refs/hmz/rewound/", "the commits of main", "other stays as it was", ".hmz/salvage/"} {
				if !strings.Contains(done.Stderr, said) {
					t.Errorf("the run does not say %q:\n%s", said, done.Stderr)
				}
			}
			got := h.sh(`cd "$1"; cat .env; git show other:b
				rewound=$(git for-each-ref --format='%(refname)' refs/hmz/rewound); git show $rewound:notes $rewound^2:a
				cd ~/.hmz/salvage/*; ls | wc -l; cat */files/out/1 */files/out/2 */files/out/3 scratch*/files/f; bundle=$PWD/$(ls */*.bundle)
				cd "$1"; git show $(git bundle unbundle "$bundle" | cut -d' ' -f1):lost`, workdir)
			if want := "real\non other\nuncommitted\non main\n4\nclone\ninstance\nworktree\nscratch\nin a reflog"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			h.expect(h.gc(everything...), map[string]string{"salvage:": "kept: it holds work"})
			h.expect(h.gc(append(everything, "--only", "salvage")...), map[string]string{"salvage:": "removed"})
		})
	}
}

func TestAFlowsReadAndWriteObeyTheFence(t *testing.T) {
	t.Parallel()
	for _, backend := range []string{"local", "ssh"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			h := newHeap(t)
			target := targetFor(t, h.Project, backend)
			h.sh(`ln -s .git/config settings; cp .git/config ~/config`)
			h.Write("writes.star", `
def main(ctx):
    there = ctx.envs.there
    there.write("plain", "text")
    tried = [attempt(there.write, name, "text") for name in [".git/hooks/pre-commit", ".git/config", "settings"]]
    return [one.error.kind if not one.ok else "written" for one in tried] + [there.read("plain"), there.read("settings")[:6]]

flow(main, envs = {"there": env()})
`)
			ended := execute(t, h.Project, 0, "-f", "./writes.star", "-e", "there="+target.spec+h.Dir)
			if got := fmt.Sprint(ended.Value); got != "[denied denied denied text [core]]" {
				t.Errorf("got %s", got)
			}
			h.sh(`cmp .git/config ~/config; test ! -e .git/hooks/pre-commit`)
		})
	}
}

// powerCutScript runs a flow on an ext4 disk in a file, and copies that file as soon as hmz has
// ended. The copy has only what reached the disk, since ext4 is told to write nothing by itself
// for ten minutes. The file called control shows that what is not synced is indeed lost.
const powerCutScript = `
	truncate -s 32M disk.img; mkfs.ext4 -q disk.img; mkdir disk after
	mount -o loop,commit=600,noauto_da_alloc disk.img disk
	git clone -q . disk/repo; git -C disk/repo commit -q --allow-empty -m start
	sync -f disk; echo unsynced >disk/control
	(cd disk/repo; hmz exec -f "$1" >&2)
	cp disk.img cut.img
	mount -o loop cut.img after
	cat after/control 2>/dev/null || true
	cd after/repo; eval "$2"`

func TestWhatIsJournaledAsDoneOutlastsAPowerCut(t *testing.T) {
	t.Parallel()
	const copied = "tree = w.worktree(); tree.write('a', 'two\\n'); tree.write('d/new', 'new\\n'); "
	for name, test := range map[string]struct{ body, look, want string }{
		"write": {"w.write('a', 'two\\n'); w.write('d/new', 'new\\n')", "cat a d/new", "two\nnew"},
		"apply": {copied + "w.apply(tree)", "cat a d/new", "two\nnew"},
		"land": {
			"b = w.branch(); " + copied + "b.land(b.commit(tree, b.start, 'landed').commit)",
			"cat a d/new; git show HEAD:d/new; git log -1 --format=%s; git status --short", "two\nnew\nnew\nlanded",
		},
		"rewind": {
			"ref = w.snapshot(); w.write('a', 'two\\n'); w.rewind(ref)",
			"cat a; git show $(git for-each-ref --format='%(refname):a' refs/hmz); git status --short", "one\ntwo\none",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHeap(t)
			probe := h.Wait(h.Exec("unshare", "--mount", "sh", "-c", "test -w /dev/loop-control && command -v mkfs.ext4"))
			if probe.Code != 0 && os.Getenv("CI") != "true" {
				t.Skip("it takes root, a loop device and mkfs.ext4")
			}
			h.Write("cut.star", "def main(ctx):\n    w = ctx.workspace\n    "+test.body+"\n\nflow(main)\n")
			got := h.sh(`exec unshare --mount sh -ec "$1" sh "$PWD/cut.star" "$2"`, powerCutScript, test.look)
			if strings.HasPrefix(got, "unsynced") {
				t.Skip("something else synced every disk meanwhile, so this shows nothing")
			}
			if got != test.want {
				t.Errorf("after the cut: got %q, want %q", got, test.want)
			}
		})
	}
}

// Each host has its own home and counts its own processes, and both have this machine's name.
func TestTwoHostsWithOneNameShareADockerDaemon(t *testing.T) {
	t.Parallel()
	first, second := newHeap(t), newHeap(t)
	target := targetFor(t, first.Project, "docker")
	second.Setenv("DOCKER_HOST", first.Getenv("DOCKER_HOST"))
	second.sh(`cp "$1/.hmz/settings.yaml" ~/.hmz/`, first.Home)
	meeting := sandbox.TempDir(t)
	const flow = `
def main(ctx):
    box = ctx.envs.box
    name = box.exec("hostname").stdout
    box.exec("touch %s; until [ -e %s ]; do sleep 0.05; done", timeout = 120, check = True)
    for step in range(%d):
        box.instance(box).remove()  # each new container sweeps the daemon
    box.exec("touch %s; until [ -e %s ]; do sleep 0.05; done", timeout = 120, check = True)
    return name == box.exec("hostname").stdout

flow(main, envs = {"box": env()})
`
	first.Write("meet.star", fmt.Sprintf(flow, "first-up", "second-up", 1, "first-swept", "second-up"))
	second.Write("meet.star", fmt.Sprintf(flow, "second-up", "first-up", 0, "second-up", "first-swept"))
	// One host has used up more process ids, so that each hmz has an id which is dead on the other.
	const host = `for n in $(seq $1); do /bin/true; done; hmz exec --json -f ./meet.star -e "$2"; exit $?`
	onHost := func(h heap, usedIDs string) rig.Result {
		return h.Wait(h.Exec("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", host, "sh", usedIDs, "box="+target.spec+meeting))
	}
	firstDone := make(chan rig.Result, 1)
	go func() { firstDone <- onHost(first, "100") }()
	waitUntil(t, "the first host has a container", func() bool { return there(filepath.Join(meeting, "first-up")) || len(firstDone) > 0 })
	for _, done := range []rig.Result{onHost(second, "900"), <-firstDone} {
		if ended := endingOf(t, done); ended.Value != true {
			t.Errorf("a host lost its container: %+v\n%s", ended, done.Stderr)
		}
	}
	if left := target.left(); left != "" {
		t.Errorf("they left behind: %s", left)
	}
}
