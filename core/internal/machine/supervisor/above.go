package supervisor

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// IsAbove reports whether this process descends from a supervisor. A process cannot leave one
// by forking, since the supervisor adopts orphans. Where there is no /proc, the answer is false.
func IsAbove() bool {
	const deepest = 1000 // a process id that is reused during the walk could form a cycle
	wanted := "\x00" + strings.Join(invocation(superviseVerb)[1:], "\x00") + "\x00"
	pid := os.Getppid()
	for range deepest {
		line, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
		if err != nil {
			return false
		}
		program, _, _ := bytes.Cut(line, []byte{0})
		if bytes.HasPrefix(line[len(program):], []byte(wanted)) {
			return true
		}
		pid = parentOf(pid)
	}
	return false
}

// parentOf returns the parent of a process as /proc has it, or 0.
func parentOf(pid int) int {
	// After the name, which may hold any character, come the state and the parent.
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(string(fields[1])) // the kernel writes only a number here
	return parent
}
