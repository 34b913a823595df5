package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

func init() {
	measurements["fan_out"] = fanOut
	measurements["best_of"] = bestOfBesideLargeFile
}

// A run of fewItems is taken from one of manyItems, which leaves what the further items cost.
const (
	fewItems  = 2
	manyItems = 6
)

// The edit and the check of one item, which is in $ITEM. $ROUND makes each run's edits new.
const (
	itemEdit  = `echo $ROUND | tee -a src/0/$ITEM.js`
	itemCheck = `test -s src/0/$ITEM.js`
)

// plainItems does each item in a worktree of the commit that it began on, as fan_out does, and then brings
// them onto the branch one by one.
const plainItems = `
	trees=$(mktemp -d)
	for ITEM in $ITEMS; do
		git worktree add -q --detach "$trees/$ITEM"
		(cd "$trees/$ITEM"; export ITEM; sh -c '` + itemEdit + `'; sh -c '` + itemCheck + `'; git add -A; git commit -qm "$ITEM")
	done
	for ITEM in $ITEMS; do
		git cherry-pick "worktrees/$ITEM/HEAD"
		git worktree remove "$trees/$ITEM"
	done`

// fanOut measures what one more item adds to a run of the shipped flow.
func fanOut(l *lab) ([]figure, error) {
	c, err := l.newCheckout("fanned", smallProject())
	if err != nil {
		return nil, err
	}
	var commits int
	job := func(items int, withHmz bool) func() error {
		return func() error {
			list := fmt.Sprintf("seq 0 %d", items-1)
			cmd := c.shell(fmt.Sprintf("export ROUND=%d; ITEMS=$(%s);", commits, list) + plainItems)
			if withHmz {
				task := strings.NewReplacer("$ITEM", "{item}", "$ROUND", strconv.Itoa(commits)).Replace(itemEdit)
				cmd = c.command(filepath.Join(c.bin, "hmz"), "exec", "-f", "fan_out", "-a", "scripted", "-p", "items="+list, "-p", "check="+itemCheck, "RUN<<"+task+">>")
				cmd.Dir = c.dir
			}
			commits += items
			return run(cmd)
		}
	}
	ms, err := medians(3, job(manyItems, true), job(fewItems, true), job(manyItems, false), job(fewItems, false))
	if err != nil {
		return nil, err
	}
	landed := fmt.Sprintf(`test "$(git rev-list --count HEAD)" = %d; test -z "$(git status --porcelain)"; test "$(git worktree list | wc -l)" = 1`, commits+1)
	if err := run(c.shell(landed)); err != nil {
		return nil, fmt.Errorf("not every item has landed: %w", err)
	}
	const further = manyItems - fewItems
	return []figure{{name: "fan_out, for each item", unit: "ms", value: (ms[0] - ms[1]) / further, baseline: (ms[2] - ms[3]) / further, against: "plain git", target: 5}}, nil
}

const largeFileSize = 200 << 20

// bestOfBesideLargeFile measures three tries with a check, in a project that has an untracked file of random bytes.
func bestOfBesideLargeFile(l *lab) ([]figure, error) {
	beside, err := l.newCheckout("beside", smallProject())
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(beside.dir)
	alone, err := l.newCheckout("alone", smallProject())
	if err != nil {
		return nil, err
	}
	if err := writeRandom(filepath.Join(beside.dir, "data.bin"), largeFileSize); err != nil {
		return nil, err
	}
	judge := l.path("judge.yaml")
	if err := os.WriteFile(judge, []byte("- value: {winner: 1, why: It is the simplest.}\n"), 0o600); err != nil {
		return nil, err
	}
	bestOf := func(c checkout) func() error {
		return func() error {
			cmd := c.command(filepath.Join(c.bin, "hmz"), "exec", "-f", "best_of", "-a", "worker=scripted", "-a", "judge=scripted/"+judge,
				"-p", "check=test -s README.md", "RUN<<echo tried | tee -a README.md>>")
			cmd.Dir = c.dir
			return run(cmd)
		}
	}
	const rounds = 3
	ms, err := settledMedians(rounds, bestOf(beside), bestOf(alone))
	if err != nil {
		return nil, err
	}
	var kilobytes []float64
	for _, c := range []checkout{beside, alone} {
		cmd := c.shell(fmt.Sprintf(`test "$(grep -c tried README.md)" = %d; du -sk .git`, rounds+1))
		said, err := cmd.Output()
		if err != nil {
			return nil, explain(cmd, err)
		}
		size, err := strconv.ParseFloat(strings.Fields(string(said))[0], 64)
		if err != nil {
			return nil, err
		}
		kilobytes = append(kilobytes, size)
	}
	return []figure{
		{name: "best_of beside a 200 MB untracked file", unit: "ms", value: ms[0], baseline: ms[1], against: "no such file", target: 2},
		{name: "the user's .git after that", unit: "kB", value: kilobytes[0], baseline: kilobytes[1], against: "no such file", target: 1.1},
	}, nil
}

func writeRandom(name string, size int64) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.CopyN(file, rand.Reader, size)
	return err
}
