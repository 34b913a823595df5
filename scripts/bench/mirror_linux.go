package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"hmz.local/sdk/plugin/hmztest/cluster"
)

func init() {
	measurements["mirror"] = mirror
	offlineJobs["mirror"] = timeMirror
}

const anchoredFlow = `"""Takes one turn on another machine."""

def main(ctx):
    ctx.agents.agent.session(env = ctx.envs.far).turn("go")

flow(main, agents = {"agent": agent()}, envs = {"far": env()})
`

func mirror(l *lab) ([]figure, error) {
	v, err := l.offline("mirror")
	if err != nil {
		return nil, err
	}
	return []figure{{name: "an edit and a command, in 50,000 files", unit: "ms", value: v[0], baseline: v[1], against: "rsync -a and ssh, shared", target: 0.5}}, nil
}

// A farTree is a workdir of small files behind a real sshd.
type farTree struct {
	*lab
	server *cluster.SSHServer
	dir    string
}

func newFarTree(l *lab, running *servers, files int) (*farTree, error) {
	f := &farTree{lab: l, server: cluster.SSH(running, cluster.SSHOptions{})}
	f.dir = filepath.Join(f.server.Home, "tree")
	content := []byte(strings.Repeat("a line of source\n", 60))
	for i := range files {
		dir := filepath.Join(f.dir, strconv.Itoa(i/50))
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), content, 0o644)); err != nil {
			return nil, err
		}
	}
	running.Cleanup(func() { _ = f.hmz("runtime", "remove", "ssh@anchored").Run() })
	return f, errors.Join(
		os.WriteFile(l.path("work/.hmz/flows/anchored.star"), []byte(anchoredFlow), 0o600),
		run(f.hmz("runtime", "add", "ssh", "anchored", "alias="+f.server.Host, "affinity=local")),
	)
}

func (f *farTree) client(program string, args ...string) *exec.Cmd {
	cmd := f.command(program, args...)
	cmd.Env = append(cmd.Env, f.server.Env...)
	return cmd
}

func (f *farTree) hmz(args ...string) *exec.Cmd {
	return f.client(filepath.Join(f.bin, "hmz"), args...)
}

// turn takes an anchored turn of the scripted agent's steps.
func (f *farTree) turn(steps ...string) error {
	if err := os.WriteFile(filepath.Join(f.dir, "script.yaml"), []byte("- "+strings.Join(steps, "\n  ")+"\n"), 0o644); err != nil {
		return err
	}
	return run(f.hmz("exec", "-f", "anchored", "-a", "scripted/script.yaml", "-e", "far=ssh@anchored/~/tree"))
}

// ssh is the command line of a client that shares one connection.
func (f *farTree) ssh() []string {
	return []string{filepath.Join(f.server.Bin, "ssh"), "-o", "ControlMaster=auto", "-o", "ControlPersist=60", "-o", "ControlPath=" + f.path("tmp/%C")}
}

func (f *farTree) shared(argv ...string) error {
	cmd := f.client(argv[0], argv[1:]...)
	cmd.Stderr = nil // the shared connection would hold a pipe open
	return explain(cmd, cmd.Run())
}

// editRounds is how often a file is edited, and then checked by a command that notes the time.
const editRounds = 12

func checkEdit(round int) string {
	return fmt.Sprintf("grep -qx edit%d 0/0 && date +%%s%%N >>times", round)
}

// timeAnchoredEdits does it all in one turn, so that opening the mirror does not count.
func (f *farTree) timeAnchoredEdits() (float64, error) {
	var steps []string
	for round := range editRounds {
		steps = append(steps, fmt.Sprintf("write: {0/0: edit%d}", round), "run: "+checkEdit(round))
	}
	if err := f.turn(steps...); err != nil {
		return 0, err
	}
	return f.medianGap()
}

// timeEdits makes the same edits in dir, and calls send after each.
func (f *farTree) timeEdits(dir string, send func() error) (float64, error) {
	for round := range editRounds {
		err := errors.Join(
			os.WriteFile(filepath.Join(dir, "0/0"), fmt.Appendf(nil, "edit%d%s", round, strings.Repeat("\n", round)), 0o644), // rsync goes by size and whole seconds
			send(),
			f.shared(append(f.ssh(), f.server.Host, "cd tree && "+checkEdit(round))...),
		)
		if err != nil {
			return 0, err
		}
	}
	return f.medianGap()
}

// medianGap is the time from one command to the next, in milliseconds.
func (f *farTree) medianGap() (float64, error) {
	text, err := os.ReadFile(filepath.Join(f.dir, "times"))
	times := strings.Fields(string(text))
	if len(times) != editRounds {
		return 0, errors.Join(fmt.Errorf("%d of %d commands saw their edit", len(times), editRounds), err)
	}
	var gaps []float64
	for i := range times[1:] {
		from, _ := strconv.ParseFloat(times[i], 64)
		to, _ := strconv.ParseFloat(times[i+1], 64)
		gaps = append(gaps, (to-from)/1e6)
	}
	return median(gaps), os.Remove(filepath.Join(f.dir, "times"))
}

func timeMirror(l *lab) ([]float64, error) {
	var running servers
	defer running.close()
	f, err := newFarTree(l, &running, 50_000)
	if err != nil {
		return nil, err
	}
	ours, err := f.timeAnchoredEdits()
	if err != nil {
		return nil, err
	}
	copied := l.path("tmp/copy")
	defer os.RemoveAll(copied)
	if err := run(l.command("cp", "-a", f.dir, copied)); err != nil {
		return nil, err
	}
	theirs, err := f.timeEdits(copied, func() error {
		return f.shared("rsync", "-a", "-e", strings.Join(f.ssh(), " "), copied+"/", f.server.Host+":tree/")
	})
	return []float64{ours, theirs}, err
}

func init() { measurements["view"], offlineJobs["view"] = view, timeView }

// view compares a mirror with what it was chosen over: a FUSE mount that, to be exact, caches nothing.
func view(l *lab) ([]figure, error) {
	v, err := l.offline("view")
	if err != nil {
		return nil, err
	}
	const against = "sshfs, uncached"
	return []figure{
		{name: "start a run, mirror 5,000 files and read them", unit: "ms", value: v[0], baseline: v[2], against: against, target: 1},
		{name: "read 5,000 mirrored files", unit: "ms", value: v[1], baseline: v[2], against: against, target: 1},
		// The mount wins here. The target for this cost is that of the measurement "mirror".
		{name: "an edit and a command, in 5,000 files", unit: "ms", value: v[3], baseline: v[4], against: against + ", and ssh", target: math.Inf(1)},
	}, nil
}

func timeView(l *lab) ([]float64, error) {
	var running servers
	defer running.close()
	f, err := newFarTree(l, &running, 5_000)
	if err != nil {
		return nil, err
	}
	edit, err := f.timeAnchoredEdits()
	if err != nil {
		return nil, err
	}
	first, again, err := f.timeMirroredReading()
	if err != nil {
		return nil, err
	}
	mount := l.path("tmp/mount")
	if err := errors.Join(os.Mkdir(mount, 0o700), f.shared("sshfs", "-o", "dir_cache=no,attr_timeout=0,entry_timeout=0,negative_timeout=0", f.server.Host+":tree", mount)); err != nil {
		return nil, err
	}
	defer l.command("fusermount3", "-u", mount).Run() //nolint:errcheck // the mount goes with the namespace anyway
	read, err := timeReading(mount)
	if err != nil {
		return nil, err
	}
	mountedEdit, err := f.timeEdits(mount, func() error { return nil })
	return []float64{first, again, read, edit, mountedEdit}, err
}

// timeMirroredReading reads a new mirror while a command keeps its run alive.
func (f *farTree) timeMirroredReading() (withStart, alone float64, err error) {
	mirrors := f.path("home/.hmz/envs/mirrors/anchored")
	if err := os.RemoveAll(mirrors); err != nil {
		return 0, 0, err
	}
	began, ended := time.Now(), make(chan error, 1)
	go func() { ended <- f.turn("run: touch ready; until test -e read; do sleep 0.1; done") }()
	for {
		if _, err := os.Stat(filepath.Join(f.dir, "ready")); err == nil {
			break
		}
		select {
		case err := <-ended:
			return 0, 0, errors.Join(errors.New("the run ended before its command"), err)
		case <-time.After(5 * time.Millisecond):
		}
	}
	alone, err = timeReading(mirrors)
	withStart = time.Since(began).Seconds() * 1000
	return withStart, alone, errors.Join(err, os.WriteFile(filepath.Join(f.dir, "read"), nil, 0o600), <-ended)
}

func timeReading(dir string) (float64, error) {
	began := time.Now()
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			_, err = os.ReadFile(name)
		}
		return err
	})
	return time.Since(began).Seconds() * 1000, err
}
