package machine

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/shirou/gopsutil/v4/process"
)

// listsChildren reports whether the kernel names each thread's children, as most Linux kernels do.
var listsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/thread-self/children")
	return err == nil
})

// childrenOf returns none for a process that has exited. It prefers the kernel's
// lists, since the library reads every process of the machine each time.
func childrenOf(parent *process.Process) (children []*process.Process) {
	if !listsChildren() {
		children, _ = parent.Children()
		return children
	}
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", parent.Pid))
	for _, thread := range threads {
		list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", parent.Pid, thread.Name()))
		for field := range strings.FieldsSeq(string(list)) {
			pid, _ := strconv.ParseInt(field, 10, 32) // the kernel wrote it
			children = append(children, &process.Process{Pid: int32(pid)})
		}
	}
	return children
}
