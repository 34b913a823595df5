package environment

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"hmz.local/sdk/plugin/failure"
)

// checkAtRest refuses a checkout in the middle of one of git's operations.
func (r *repository) checkAtRest(context.Context) error {
	for _, operation := range [][2]string{
		{"rebase-merge", "rebase"}, {"rebase-apply/applying", "am"}, {"rebase-apply", "rebase"},
		{"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
	} {
		underWay, err := r.env.has(r.gitDir, operation[0])
		if err != nil {
			return err
		}
		if underWay {
			return failure.New(failure.Conflict, "a git %s is in progress in %s; finish it, or run git %[1]s --abort", operation[1], r.dir)
		}
	}
	return nil
}

func (r *repository) checkVersion(ctx context.Context) error {
	said, err := r.line(ctx, "version")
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

func (r *repository) checkIdentity(ctx context.Context) error {
	g := r.git
	g.asUser = true
	err := g.script(ctx, `quiet_git var GIT_AUTHOR_IDENT && quiet_git var GIT_COMMITTER_IDENT`)
	if statusOf(err) != 0 {
		return errors.New("git does not know who commits; set user.name and user.email with git config")
	}
	return err
}

// checkFilters refuses a repository whose files need a filter that cannot be run.
func (r *repository) checkFilters(ctx context.Context) error {
	settings, err := r.list(ctx, "config", "-z", "--get-regexp", `^filter\.`)
	if err != nil && statusOf(err) != 1 {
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
		// This fails on a name that no attribute could have.
		users, _ := r.list(ctx, "ls-files", "-z", "--", ":(attr:filter="+name+")")
		if len(users) == 0 {
			continue
		}
		required, err := r.line(ctx, "config", "--type=bool", key)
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
			if err := r.checkProgram(ctx, command); err != nil {
				return fmt.Errorf("%q needs the git filter %s, %w", users[0], name, err)
			}
		}
	}
	return nil
}

// checkProgram looks for the program that a filter's command starts with.
func (r *repository) checkProgram(ctx context.Context, command string) error {
	words := strings.Fields(command)
	if len(words) == 0 {
		return errors.New("which is required but has no command; set it up as the project describes")
	}
	program := strings.Trim(words[0], `"'`)
	if strings.ContainsAny(program, `=$~({\`) || program != words[0] && len(program) != len(words[0])-2 {
		return nil // only a shell could tell
	}
	err := r.shell(ctx, `command -v "$1"`, program)
	if statusOf(err) != 0 {
		return fmt.Errorf("whose program %s is not on PATH; install it", program)
	}
	return err
}
