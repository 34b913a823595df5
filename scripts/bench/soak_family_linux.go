package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A role is what a process does for hmz, or "" if the soak never kills it.
type role string

const (
	cliRole     role = "CLIs"
	adapterRole role = "adapters"
	hostRole    role = "runs"
	daemonRole  role = "daemons"
)

type process struct {
	pid, parent int
	started     string // tells it from a later one with its pid
	zombie      bool
	argv        []string
	role        role
}

// adoptOrphans keeps detached processes among this one's descendants, so that
// the soak finds all that it caused and no other. disown ends those that are left.
func adoptOrphans() (disown func(), err error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("prctl", err)
	}
	return func() {
		for family := descendants(); len(family) > 0; family = descendants() {
			for _, p := range family {
				p.kill()
			}
			time.Sleep(soakTick)
		}
		for pid := 1; pid > 0; {
			pid, _ = unix.Wait4(-1, nil, unix.WNOHANG, nil)
		}
		_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) // it has just been allowed
	}, nil
}

func readProcess(pid int) (p process, there bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	const state, parent, started = 0, 1, 19 // the fields after the name, in proc_pid_stat(5)
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= started {
		return p, false
	}
	p = process{pid: pid, started: fields[started], zombie: fields[state] == "Z"}
	p.parent, _ = strconv.Atoi(fields[parent])
	return p, true
}

// descendants returns the living ones, parents first.
func descendants() []process {
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, there := readProcess(pid); there {
				children[p.parent] = append(children[p.parent], p)
			}
		}
	}
	family := children[os.Getpid()]
	for i := 0; i < len(family); i++ {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", family[i].pid))
		family[i].argv = strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
		family[i].role = roleOf(family[i].argv)
		family = append(family, children[family[i].pid]...)
	}
	// Between fork and exec, a child still has its parent's arguments.
	for i, p := range family {
		if slices.ContainsFunc(family[:i], func(above process) bool { return above.pid == p.parent && slices.Equal(above.argv, p.argv) }) {
			family[i].role = ""
		}
	}
	return slices.DeleteFunc(family, func(p process) bool { return p.zombie })
}

func roleOf(argv []string) role {
	switch line := strings.Join(argv, " "); {
	case line == "hmz internal host":
		return hostRole
	case line == "hmz internal daemon":
		return daemonRole
	case filepath.Base(argv[0]) != "hmz-plugin-scripted":
		return ""
	case len(argv) == 1:
		return adapterRole
	case argv[1] == "agent" && !slices.Contains(argv, "--version"):
		return cliRole
	}
	return ""
}

// kill signals through a handle, so that it cannot meet another process with the same pid.
func (p process) kill() bool {
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return false
	}
	defer handle.Release() //nolint:errcheck // it only closes the handle
	now, there := readProcess(p.pid)
	return there && !now.zombie && now.started == p.started && handle.Kill() == nil
}

func (p process) dir() string {
	dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", p.pid))
	return dir
}

func (p process) descriptors() float64 {
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.pid))
	return float64(len(open))
}

func (p process) String() string { return fmt.Sprintf("%d %.80q", p.pid, strings.Join(p.argv, " ")) }
