package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// itemScript has the agent write an item's number and a random word to the item's file, and answer with both.
const itemScript = "n=%s; read word </proc/sys/kernel/random/uuid; echo $n $word | tee item-$n"

// A landing is a soak's job in which a shipped flow does each item in a copy, and lands it as a commit.
type landing struct {
	flow  string // plan or fan_out
	items int
}

func (l landing) files() map[string]string {
	var plan strings.Builder
	for n := range l.items {
		fmt.Fprintf(&plan, "- [ ] Write item %d\n", firstTurn+n)
	}
	const firstOpenItem = `$(grep -F -m 1 '[ ]' PLAN.md | tr -cd 0-9)`
	return map[string]string{
		"PLAN.md":       plan.String(),
		"worker.yaml":   fmt.Sprintf("- run: %q\n", fmt.Sprintf(itemScript, firstOpenItem)),
		"reviewer.yaml": "- value: {done: true, notes: Good.}\n",
	}
}

func (l landing) args() []string {
	args := []string{"-f", l.flow, "-p", "check=test -s README.md"}
	if l.flow == "plan" {
		return append(args, "-a", "worker=scripted/worker.yaml", "-a", "reviewer=scripted/reviewer.yaml")
	}
	items := fmt.Sprintf("items=seq %d %d", firstTurn, firstTurn+l.items-1)
	return append(args, "-a", "scripted", "-p", items, "RUN<<"+fmt.Sprintf(itemScript, "{item}")+">>")
}

// steps counts each item's turn and its commit.
func (l landing) steps() int { return 2 * l.items }

func (landing) progress(r *soakRun) int {
	reflog, _ := os.ReadFile(filepath.Join(r.dir, ".git/logs/HEAD"))
	return len(r.results()) + bytes.Count(reflog, []byte("\n")) - 1
}

func (landing) sparesHost() bool { return false }

// killExplains is true of any failure, since the item that a kill meets fails, and the run with it.
func (landing) killExplains(ending) bool { return true }

// check wants one commit for each item, and a repository in which nothing else is left.
func (l landing) check(r *soakRun) error {
	left, err := r.shell(`git fsck --no-dangling --no-progress 2>&1; git status --porcelain; git stash list
		git worktree list | tail -n +2; git branch --list 'hmz/*'; find .git -name '*.lock' ! -name 'hmz*'`).Output()
	if err != nil {
		return fmt.Errorf("%w: %s", err, left)
	}
	if len(left) > 0 {
		return fmt.Errorf("the repository is not clean:\n%s", left)
	}
	log, err := r.shell(`git log --format= --patch -- 'item-*' | sed -n 's/^[-+]\([0-9]\)/\1/p'`).Output()
	if err != nil {
		return err
	}
	return checkLanded(l.items, strings.Split(strings.TrimSpace(string(log)), "\n"), r.results())
}

// checkLanded holds the lines that commits added or removed against the answers that the epics showed, oldest first.
func checkLanded(items int, changed, shown []string) error {
	last := map[string]string{}
	for _, result := range shown {
		number, _, _ := strings.Cut(result, " ")
		last[number] = result
	}
	for n := range items {
		number := fmt.Sprint(firstTurn + n)
		if !slices.Contains(changed, last[number]) {
			return fmt.Errorf("item %s was last done as %q, which did not land", number, last[number])
		}
	}
	if len(changed) != items {
		return fmt.Errorf("%d lines were landed for %d items", len(changed), items)
	}
	return nil
}
