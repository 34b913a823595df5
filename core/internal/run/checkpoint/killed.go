package checkpoint

import (
	"context"
	"os"
	"path/filepath"
	"slices"
)

var endArgs = []string{"hmz", "internal", "checkpoint"}

// EndCommand returns the arguments and variables with which this program does nothing but [End].
// A run leaves them with a process that outlives it, so that the user's edits after a kill stay the user's.
func EndCommand(workspace, dir string) (args, env []string) {
	store, _ := Dir() // Begin has found it
	env = []string{"HUMANIZE_HOME=" + filepath.Dir(store)}
	for _, name := range []string{"HOME", "PATH", "TMPDIR", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"} {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return append(slices.Clone(endArgs), workspace, dir), env
}

// This is in init, since a program that embeds the host has a main of its own.
func init() {
	if len(os.Args) != len(endArgs)+2 || !slices.Equal(os.Args[1:len(endArgs)], endArgs[1:]) {
		return
	}
	workspace, dir := os.Args[len(endArgs)], os.Args[len(endArgs)+1]
	// If the workspace is gone, it may have moved, and its files have not been deleted.
	if _, err := os.Stat(workspace); err == nil {
		_, _ = End(context.Background(), workspace, dir) // or the next hmz that looks takes it
	}
	os.Exit(0)
}
