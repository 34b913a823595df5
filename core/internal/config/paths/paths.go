// Package paths says where hmz keeps its files. docs/reference/files.md maps what users
// look for. The rest follows, where H is the home and M is ${TMPDIR:-/tmp}/humanize-<uid>.
// M is refused if it is a symbolic link, or if another user owns it or can write it.
//
//	H/.settings.yaml.lock                the lock of the settings' writers
//	H/history.jsonl                      lines of at, workdir and text; safe to delete
//	H/providers/<cli>/<name>/            provider.json; home/, the CLI's home; user/ and config/,
//	                                     for what it would keep in ~ and ~/.config. _env is @env
//	H/checkpoints/                       <epic>.jsonl, which names trees; <hex8>.pack, their content;
//	                                     <hex16>.latest, a workspace's newest tree and its lock
//	H/forges/writes/<hex32>.json         branches that hmz made, and requests that got no answer
//	H/forges/scratch/                    repositories in which git fetches and pushes
//	H/pointers/<hex24>.json              what a project pointed at before any agent worked in it
//	H/sweeps/<host>/                     hooks and settings as they were before each live process
//	H/envs/<name>-<hex12>/               what is derived from one workdir, on its machine: clones/ and
//	                                     scratch/, each <id>-<hex12>; worktrees/<ref>-<hex8>
//	H/envs/copies/<hex16>/               one copy's record (gob), carried paths, layers and branch.json
//	H/envs/mirrors/                      anchored/, mirrors of remote workdirs; <key>/, a container's H/envs
//	H/envs/instances/, homes/            on another machine: instances, and the homes of accounts' CLIs
//	H/salvage/<epic>/<copy>-<hex4>/      README, files/ and commits-<n>.bundle
//	H/flowverses/<name>/                 index/, a shallow clone; installed/[<owner>/]<flow>/
//	M/run-<epic>.sock                    where a live run answers
//	M/daemon.{sock,json,lock,log}        the daemon; the JSON has pid, started, kind and protocol
//	M/adapters/                          cached manifests, checksums and versions; safe to delete
//	M/models/<cli>/<name>.json           an account's models; _local is the CLI's own sign-in
//	M/pinned/<digest>/<commit>/          checkouts of releases and git+ refs
//	M/skills/                            clones of skill repositories
//	M/anchor.token                       the token of a loopback listener that was given none
//	M/prices.json, releases.json         the cached feeds
//	M/quota/, resting/                   subscriptions' windows, and accounts that have met a limit
//	M/.<backend>.<name>.lock             held while a runtime is counted and allocated from
//	M/docker-ssh/<hex16>/ssh             gives docker an ssh endpoint's options
//	$XDG_RUNTIME_DIR/humanize-ssh-<uid>  ssh's shared connections; else in $TMPDIR or /tmp
package paths

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// HomeVariable is the variable that moves hmz's home.
const HomeVariable = "HUMANIZE_HOME"

const (
	folder       = ".hmz"
	formerFolder = ".humanize"
)

// Home returns the absolute path of hmz's home: $HUMANIZE_HOME, or else ~/.hmz. It first
// renames an old ~/.humanize to ~/.hmz. It does not create the folder.
func Home() (string, error) {
	if home := os.Getenv(HomeVariable); home != "" {
		return filepath.Abs(home)
	}
	return userFolder()
}

// UserFlows returns ~/.hmz/flows, whatever HUMANIZE_HOME says.
func UserFlows() (string, error) {
	dir, err := userFolder()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "flows"), nil
}

func userFolder() (string, error) {
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("cannot find your home folder: %w; set HOME", err)
	}
	if os.Getenv(HomeVariable) == "" {
		moveFormer(user)
	}
	return filepath.Abs(filepath.Join(user, folder))
}

// Project returns the workspace's .hmz folder, which may not exist. It first renames
// an old .humanize folder to .hmz.
func Project(workspace string) string {
	if !pinned(filepath.Join(workspace, formerFolder)) {
		moveFormer(workspace)
	}
	return filepath.Join(workspace, folder)
}

// pinned reports whether a .humanize folder must not be renamed, because HUMANIZE_HOME
// names it, or because HUMANIZE_HOME is set and the folder is ~/.humanize.
func pinned(former string) bool {
	home := os.Getenv(HomeVariable)
	if home == "" {
		return false
	}
	user, err := os.UserHomeDir()
	return sameFile(former, home) || err == nil && sameFile(former, filepath.Join(user, formerFolder))
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// moveFormer renames parent's .humanize to .hmz, unless there is one already.
func moveFormer(parent string) {
	from, to := filepath.Join(parent, formerFolder), filepath.Join(parent, folder)
	if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		return
	}
	if info, err := os.Stat(from); err == nil && info.IsDir() {
		_ = os.Rename(from, to) // a folder that cannot be moved is just not used
	}
}

// Workspace returns the folder dir as an absolute path without symbolic links.
// An empty dir is the current folder.
func Workspace(dir string) (string, error) {
	path, err := filepath.Abs(dir)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", fmt.Errorf("cannot find the workspace: %w; run hmz in a folder that exists", err)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the workspace %s is not a folder", path)
	}
	return path, nil
}

// Key returns the name of the folder that holds a workspace's epics. Two
// workspaces may share a key.
func Key(workspace string) string {
	const longestName, digestBytes = 255, 8
	key := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, workspace)
	if len(key) <= longestName {
		return key
	}
	digest := sha256.Sum256([]byte(workspace))
	return fmt.Sprintf("%s-%x", key[:longestName-1-2*digestBytes], digest[:digestBytes])
}

// Machine returns this user's folder for what belongs to this machine alone,
// and makes it if need be. Its name is easy to guess and its parent is shared,
// so one that another user could have prepared is refused.
func Machine() (string, error) {
	dir, err := filepath.Abs(filepath.Join(os.TempDir(), fmt.Sprintf("humanize-%d", os.Geteuid())))
	if err != nil {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", fmt.Errorf("%w; set TMPDIR to a folder that you can write", err)
		}
		info, err = os.Lstat(dir)
	}
	if err != nil {
		return "", err
	}
	if fault := exposure(info, os.Geteuid()); fault != "" {
		return "", fmt.Errorf("%s %s; remove it, or set TMPDIR to another folder", dir, fault)
	}
	return dir, nil
}

// exposure says why a folder is not private to the user uid, or returns "" if it is.
func exposure(info fs.FileInfo, uid int) string {
	stat, ok := info.Sys().(*syscall.Stat_t)
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		return "is a symbolic link"
	case !info.IsDir():
		return "is not a folder"
	case !ok || int(stat.Uid) != uid:
		return "belongs to another user"
	case info.Mode().Perm()&0o022 != 0:
		return "can be written by other users"
	}
	return ""
}

// IsName reports whether a name that the user chose is safe as a file's name in one
// of hmz's stores: [A-Za-z0-9][A-Za-z0-9._-]*.
func IsName(name string) bool {
	odd := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-", r)
	}
	return name != "" && !strings.ContainsAny(name[:1], "._-") && !strings.ContainsFunc(name, odd)
}

// Expand replaces a leading ~ with the user's home. If the home is unknown, it
// returns path unchanged with the error.
func Expand(path string) (string, error) {
	if !strings.HasPrefix(path+"/", "~/") {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return path, err
	}
	return home + path[1:], nil
}
