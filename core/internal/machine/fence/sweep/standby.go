package sweep

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
)

// A Sequel is what the standby does after it has swept: it becomes this same program,
// with these arguments and variables. The zero value asks for nothing.
type Sequel struct {
	Args, Env []string
}

var standbyArgs = []string{"hmz", "internal", "standby"}

// Doing this in init lets any program that embeds the host be its own standby, as it is its own supervisor.
func init() {
	if len(os.Args) <= len(standbyArgs) || !slices.Equal(os.Args[1:len(standbyArgs)], standbyArgs[1:]) {
		return
	}
	dir, sequel := os.Args[len(standbyArgs)], os.Args[len(standbyArgs)+1:]
	sweepDead(dir, syscall.LOCK_EX)
	if len(sequel) > 0 {
		_ = syscall.Exec(self(), sequel, os.Environ()) // nobody is there to tell
	}
	os.Exit(0)
}

// startStandby starts a process outside every fence that waits for the lock of a run's
// records. It gets that only if the run is killed, and then sweeps in its stead.
func startStandby(dir string, held *os.File, sequel Sequel) (*exec.Cmd, error) {
	cmd := &exec.Cmd{
		Path: self(), Args: slices.Concat(standbyArgs, []string{dir}, sequel.Args),
		Dir: "/", Env: append([]string{"GOMAXPROCS=1"}, sequel.Env...),
		ExtraFiles: []*os.File{held}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return cmd, nil
}

func self() string {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe" // which still works after an update has replaced the file
	}
	path, _ := os.Executable() // an empty path fails to start
	return path
}
