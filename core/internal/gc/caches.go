package gc

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/live"
	"hmz.local/core/internal/live/socket"
	"hmz.local/core/internal/tree"
)

const (
	// inUse is how long a folder that has no lock counts as used: a run reads its flow before it has an epic.
	inUse = time.Hour
	// lockPatience is how long a run may take to copy its skills.
	lockPatience = time.Second
)

func (c *collector) caches(ctx context.Context) {
	judge := func(root, path string, inspect func(survey) error, remove func(survey) error) {
		found := measure(path)
		if remove == nil {
			remove = func(found survey) error { return found.discardUnchanged(root) }
		}
		c.judge(ctx, candidate{
			Item: found.item(Caches),
			usedBy: func(l *lineage) bool {
				return strings.HasPrefix(path, c.machine+"/pinned/") && l.mentions(filepath.Base(path))
			},
			inspect: func() error { return inspect(found) },
			remove:  func() error { return remove(found) },
		})
	}
	free := func(survey) error { return nil }
	for _, path := range c.list(c.machine, "pinned", "*", "*") {
		judge(c.machine, path, func(found survey) error {
			if c.anyRunAnswers(ctx) { // of any home, since they share this folder
				return kept("a live run may use it")
			}
			return settled(found)
		}, nil)
	}
	for _, path := range c.list(c.machine, "skills", "*") {
		if !strings.HasPrefix(filepath.Base(path), ".") {
			judge(c.machine, path, free, func(found survey) error { return c.removeSkills(ctx, found) })
		}
	}
	for _, path := range slices.Concat(c.list(c.machine, "adapters", "*"), c.list(c.machine, "models", "*", "*")) {
		if !strings.HasPrefix(filepath.Base(path), ".") { // a file on its way
			judge(c.machine, path, free, nil)
		}
	}
	for _, path := range c.list(c.home, "*") {
		if strings.HasPrefix(filepath.Base(path), ".import-") { // of a killed `hmz epic import`
			judge(c.home, path, settled, nil)
		}
	}
}

func settled(found survey) error {
	if time.Since(found.changed) < inUse {
		return kept("it was used within the last hour")
	}
	return nil
}

func (c *collector) anyRunAnswers(ctx context.Context) bool {
	return slices.ContainsFunc(c.list(c.machine, "*"), func(path string) bool {
		if live.EpicAt(path) == "" {
			return false
		}
		conn, _, err := socket.Dial(ctx, path)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
}

func (c *collector) removeSkills(ctx context.Context, found survey) error {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	unlock, err := tree.Lock(ctx, filepath.Join(filepath.Dir(found.path), "."+filepath.Base(found.path)+".lock"))
	if err != nil && ctx.Err() != nil {
		return kept("a live run uses it")
	} else if err != nil {
		return err
	}
	defer unlock()
	return found.discardUnchanged(c.machine)
}
