package machine

import (
	"cmp"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"
)

// Jobs knows a job by how it was started: a shell's `&` leaves an orphan, which the
// supervisor adopts, and a CLI gives each of its commands a process group. What a program
// needs for itself, such as a wrapper's child, usually stays below it and in its group.
func (p *localProcess) Jobs() []string {
	supervisors, _ := syscall.Getpgid(p.pid) // one that has exited has no children either
	var names []string
	for tree := []*process.Process{{Pid: int32(p.pid)}}; len(tree) > 0; tree = tree[1:] {
		parents, _ := syscall.Getpgid(int(tree[0].Pid))
		children := childrenOf(tree[0])
		slices.SortFunc(children, byAge)
		for _, child := range children {
			group, _ := syscall.Getpgid(int(child.Pid))
			argv, _ := child.CmdlineSlice()
			if len(argv) == 0 { // it has exited
				continue
			}
			if group != supervisors && group != parents {
				names = append(names, filepath.Base(argv[0]))
			}
			tree = append(tree, child)
		}
	}
	return names[min(1, len(names)):] // the first is the command itself
}

func byAge(a, b *process.Process) int {
	bornA, _ := a.CreateTime()
	bornB, _ := b.CreateTime()
	return cmp.Compare(bornA, bornB)
}
