package forge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/machine/fence"
)

// TokenVariables names every variable in which the user may have a token for a forge.
func TokenVariables(user *settings.Settings) []string {
	return slices.Concat(usualVariables(), user.Scopes.ForgeTokens)
}

// userTools starts the user's own programs, outside any fence, to learn how the user is set up.
type userTools struct {
	shell map[string]string
	// folders are those of PATH, less any in the project, where an agent could have put a program.
	folders []string
}

func newUserTools(dir string, environ []string) userTools {
	tools := userTools{shell: settings.Environ(environ)}
	project := projectOf(dir)
	// A home that is kept in git has the user's own programs in it.
	isHome := project == fence.Resolved(tools.shell["HOME"])
	for _, folder := range filepath.SplitList(tools.shell["PATH"]) {
		if filepath.IsAbs(folder) && (isHome || !fence.Within(fence.Resolved(folder), project)) {
			tools.folders = append(tools.folders, folder)
		}
	}
	return tools
}

// projectOf returns the top of the checkout that dir lies in, or else dir.
func projectOf(dir string) string {
	dir, _ = filepath.Abs(dir) // it fails only where the working directory has gone
	dir = fence.Resolved(dir)
	for top := dir; top != filepath.Dir(top); top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return top
		}
	}
	return dir
}

func (t userTools) getenv(name string) string { return t.shell[name] }

// findIn returns the first program of that name in some folders, or "".
func findIn(folders []string, name string) string {
	for _, folder := range folders {
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return path
		}
	}
	return ""
}

// output runs a program and returns what it printed. The program gets no forge's token.
func (t userTools) output(ctx context.Context, name string, args ...string) (string, error) {
	const patience = time.Minute // gh may have to wait for a keyring
	path := findIn(t.folders, name)
	if path == "" {
		return "", fmt.Errorf("%s is not on PATH; install it", name)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = "/"
	unwanted := slices.Concat(git.StrayVariables, usualVariables())
	for variable, value := range t.shell {
		if !slices.Contains(unwanted, variable) {
			cmd.Env = append(cmd.Env, variable+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, "LC_ALL=C", "PATH="+strings.Join(t.folders, ":"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that it has no terminal to ask at
	cmd.WaitDelay = time.Second
	printed, err := cmd.Output()
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && len(exit.Stderr) > 0 {
		said, _, _ := strings.Cut(string(exit.Stderr), "\n")
		err = fmt.Errorf("%s says %.200q", name, strings.TrimPrefix(said, "fatal: "))
	}
	return strings.TrimSpace(string(printed)), err
}
