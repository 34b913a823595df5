package environment

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/machine"
)

// replacedFolder, in a git folder, holds the files that hmz has replaced and that git cannot give back.
const replacedFolder = "hmz-replaced"

// keepScript copies the paths on its input into the folder $1.
const keepScript = `
	umask 077; mkdir -p "$1"
	xargs -0 sh -ec 'for name; do mkdir -p "$0/${name%/*}"; cp -Rp -P "$name" "$0/${name%/*}/"; done' "$1"`

// keepReplaced copies files and folders, as they are, to a private folder. They stay out of git's
// objects, which a push could take along. It runs in git's fence, so it lays open no hidden file.
func (t *transfer) keepReplaced(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	var listed []string
	for _, name := range names {
		listed = append(listed, "./"+name)
	}
	r, folder := t.r, path.Join(replacedFolder, newStamp())
	if err := r.fed(listed, "\x00").shell(ctx, keepScript, path.Join(r.commonDir, folder)); err != nil {
		return err
	}
	if err := syncTree(r.env.Machine, r.commonDir, folder); err != nil {
		return err
	}
	text := fmt.Sprintf("hmz replaces %s, which git ignores or does not store exactly; copy what you need back from %s", some(names), path.Join(r.commonDir, folder))
	if t.tell != nil {
		t.tell(text)
	} else if r.env.Site != nil {
		r.env.Site.Tell(machine.Notice{Text: text})
	}
	return nil
}

// keepLossy keeps those of the files to be replaced that git could not write again as they are.
// A filter may drop something for good, as one that strips a notebook's outputs does.
func (s *survey) keepLossy(ctx context.Context, replaced []string) error {
	replaced = slices.DeleteFunc(replaced, func(name string) bool { return !s.disk[name].isRegular() })
	ids, err := s.r.hashFiles(ctx, replaced, "--no-filters")
	if err != nil {
		return err
	}
	converted := map[string]entry{}
	for i, id := range ids {
		if stored := s.disk[replaced[i]]; id != stored.id {
			converted[replaced[i]] = stored
		}
	}
	if err := s.checkOut(ctx, s.plan.From, "old", converted); err != nil {
		return err
	}
	lossy := slices.DeleteFunc(slices.Sorted(maps.Keys(converted)), func(name string) bool {
		return digestOf(s.dir, name) == digestOf(s.dir, path.Join(s.stage(), "old", name))
	})
	return s.keepReplaced(ctx, lossy)
}

// hashFiles returns the id that each file would have as an object.
func (r *repository) hashFiles(ctx context.Context, names []string, options ...string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quoteForGit(name)
	}
	ids, err := r.fed(quoted, "\n").line(ctx, slices.Concat([]string{"hash-object"}, options, []string{"--stdin-paths"})...)
	return strings.Fields(ids), err
}

// quoteForGit puts any path on one line, for a command of git's that has no -z.
func quoteForGit(name string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(name) + `"`
}
