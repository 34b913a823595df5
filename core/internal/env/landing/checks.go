package landing

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/env/diff"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/sdk/plugin/failure"
)

// checkAtRest refuses a checkout in the middle of one of git's operations.
func checkAtRest(_ context.Context, r *git.Repo) error {
	for _, operation := range [][2]string{
		{"rebase-merge", "rebase"}, {"rebase-apply/applying", "am"}, {"rebase-apply", "rebase"},
		{"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
	} {
		underWay, err := r.Env.Has(r.GitDir, operation[0])
		if err != nil {
			return err
		}
		if underWay {
			return failure.New(failure.Conflict, "a git %s is in progress in %s; finish it, or run git %[1]s --abort", operation[1], r.Dir)
		}
	}
	return nil
}

// CheckCommitter refuses a repository in which hmz could not commit under the user's name.
func CheckCommitter(ctx context.Context, r *git.Repo) error {
	if err := checkVersion(ctx, r); err != nil {
		return err
	}
	return checkIdentity(ctx, r)
}

func checkVersion(ctx context.Context, r *git.Repo) error {
	said, err := r.Line(ctx, "version")
	if err != nil {
		return err
	}
	var major, minor int
	_, err = fmt.Sscanf(said, "git version %d.%d", &major, &minor)
	if err == nil && major == 2 && minor < 38 {
		return failure.New(failure.Unsupported, "hmz needs git 2.38 or later, and this is %s", said)
	}
	return nil
}

func checkIdentity(ctx context.Context, r *git.Repo) error {
	g := r.Runner
	g.AsUser = true
	err := g.Script(ctx, `quiet_git var GIT_AUTHOR_IDENT && quiet_git var GIT_COMMITTER_IDENT`)
	if environment.ExitStatus(err) != 0 {
		return errors.New("git does not know who commits; set user.name and user.email with git config, as in `git config --global user.name \"Your Name\"`")
	}
	return err
}

// checkFilters refuses a repository whose files need a filter that cannot be run.
func checkFilters(ctx context.Context, r *git.Repo) error {
	settings, err := r.List(ctx, "config", "-z", "--get-regexp", `^filter\.`)
	if err != nil && environment.ExitStatus(err) != 1 {
		return err
	}
	values := map[string]string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "\n")
		values[key] = value
	}
	for key := range values {
		filter, isRequired := strings.CutSuffix(key, ".required")
		if !isRequired {
			continue
		}
		name := strings.TrimPrefix(filter, "filter.")
		// ls-files fails on a name that no attribute could have, and then no file uses the filter.
		users, _ := r.List(ctx, "ls-files", "-z", "--", ":(attr:filter="+name+")")
		if len(users) == 0 {
			continue
		}
		required, err := r.Line(ctx, "config", "--type=bool", key)
		if err != nil {
			return err
		}
		if required != "true" {
			continue
		}
		commands := []string{values[filter+".clean"], values[filter+".smudge"]}
		if process := values[filter+".process"]; process != "" {
			commands = []string{process}
		}
		for _, command := range commands {
			if err := checkProgram(ctx, r, command); err != nil {
				return fmt.Errorf("%q needs the git filter %s, %w", users[0], name, err)
			}
		}
	}
	return nil
}

// checkProgram looks for the program that a filter's command starts with.
func checkProgram(ctx context.Context, r *git.Repo, command string) error {
	words := strings.Fields(command)
	if len(words) == 0 {
		return errors.New("which is required but has no command; set it up as the project describes")
	}
	program := strings.Trim(words[0], `"'`)
	if strings.ContainsAny(program, `=$~({\`) || program != words[0] && len(program) != len(words[0])-2 {
		return nil // only a shell could tell
	}
	err := r.Shell(ctx, `command -v "$1"`, program)
	if environment.ExitStatus(err) != 0 {
		return fmt.Errorf("whose program %s is not on PATH; install it", program)
	}
	return err
}

// checkNested refuses a source with work inside a nested repository. No tree of the outer repository holds that
// work, so it would be silently left behind.
func checkNested(ctx context.Context, r *git.Repo, from *git.Repo, base, theirs string) error {
	all, err := from.NestedIn(ctx, theirs)
	if err != nil {
		return err
	}
	for _, nested := range all {
		name := nested.Path
		began, _ := from.LookUp(ctx, base+":"+name) // "" if it is new
		source := from.Env.At(path.Join(from.Dir, name), false)
		if untouched(ctx, source, nested.Commit == began) {
			continue
		}
		has, _ := diff.Fingerprint(ctx, r.Env.At(path.Join(r.Dir, name), false)) // "" if the target lacks it
		if wanted, err := diff.Fingerprint(ctx, source); err != nil || wanted != has {
			return failure.New(failure.Conflict, "%s is a submodule or a nested repository with changes, which hmz cannot carry; nothing was changed, so bring them over by hand", source.Dir)
		}
	}
	return nil
}

// untouched reports whether a nested repository was never checked out, or is
// clean at the commit that it began with.
func untouched(ctx context.Context, e *environment.Environment, sameCommit bool) bool {
	dir, err := e.Machine.OpenDir(e.Dir)
	if err != nil {
		return true
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir, ".")
	if !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == ".git" }) {
		return len(entries) == 0
	}
	dirty, err := git.In(e).Line(ctx, "status", "--porcelain")
	return sameCommit && err == nil && dirty == ""
}
