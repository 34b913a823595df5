// Package checkpoint keeps the state of a workspace as a run starts and ends, says
// what the run changed, and takes it back. docs/reference/resume.md describes it for users.
//
// A checkpoint is a tree of [node]s: the workspace with its .git, as plain files. Content
// lies in packs that checkpoints share, and an epic's record names its trees. To undo a
// run is to merge three trees, the run's end, the present and the run's start, and then to
// write the difference to the disk. Only for a run on a branch does anything here run git in
// the user's repository.
//
// The patch is git's, made in an empty repository of hmz's own, so no hook, filter or setting
// of the workspace runs. An LFS file therefore shows its content, and a submodule's files are
// compared like any others. The user's edits between a run and its resume are left out, unless
// both changed the same or adjacent lines.
//
// An undo first takes a checkpoint of its own, so it can be undone. It writes each file under
// another name and renames it, so it never writes through a link that an agent left. It leaves
// an ignored file that both the user and the run wrote, if that is binary, new or in an ignored folder.
package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"os"

	"hmz.local/core/internal/record/epic"
)

// A Start says what the checkpoint at the start of a run found.
type Start struct {
	// Omitted are the paths that were too large to keep, or could not be read. A folder's ends in a slash.
	Omitted []string
	// Undone says that the run that this one resumes has been undone.
	Undone bool
}

// Begin takes the checkpoint of the start of the epic in dir. earlier names the epic that it resumes, or is "".
// The secrets are not stored, but a diff will mask them.
func Begin(ctx context.Context, workspace, dir, earlier string, secrets []string) (Start, error) {
	return begin(ctx, workspace, findLocation(workspace), dir, earlier, secrets)
}

// BeginInCopy is [Begin] for a run on a branch, which works in workdir in the place of its workspace.
func BeginInCopy(ctx context.Context, workspace, workdir, dir, earlier string, secrets []string) (Start, error) {
	where := findLocation(workdir)
	where.IsCopy = true
	return begin(ctx, workspace, where, dir, earlier, secrets)
}

func begin(ctx context.Context, workspace string, where location, dir, earlier string, secrets []string) (start Start, err error) {
	s, err := openStore(ctx, workspace)
	if err != nil {
		return start, err
	}
	defer s.close()
	killed := slices.DeleteFunc(slices.Clone(s.latest.Open), epic.IsHeld)
	if spans, err := readRecord(s.dir, earlier); err == nil {
		if !where.IsCopy { // a copy may have been made anew
			where = spans[0].Location.movedTo(workspace)
		}
		start.Undone = spans[len(spans)-1].Event == undoing
		killed = append(killed, earlier)
	}
	for _, other := range killed { // end them now, or this run's changes would count as theirs
		if err := s.end(ctx, workspace, filepath.Base(other), true); err != nil {
			return start, err
		}
	}
	s.latest.Open = append(s.latest.Open, dir)
	taken, root, err := s.take(ctx, where, "")
	if err != nil {
		return start, err
	}
	start.Omitted = s.omissions(where, root)
	return start, s.write(filepath.Base(dir), entry{Event: started, Location: where, Before: taken, Secrets: fingerprints(secrets)})
}

// End takes the checkpoint of the end of the epic in dir. It returns the paths that were too large to keep, and
// have been deleted or changed.
func End(ctx context.Context, workspace, dir string) (lost []string, err error) {
	s, err := openStore(ctx, workspace)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if err := s.end(ctx, workspace, filepath.Base(dir), false); err != nil {
		return nil, err
	}
	spans, err := readRecord(s.dir, filepath.Base(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	run := spans[0]
	s.compare(workName, s.at(run.Before.root(), workName), s.at(run.After.root(), workName), func(name string, was, _ *node) {
		if was.omitted() && !inGit(name) {
			lost = append(lost, run.Location.named(name, was))
		}
	})
	return append(lost, changedFolders(run)...), nil
}

// end takes the checkpoint of an epic's end, unless it has one or has no start. late says that the run was killed
// some time ago.
func (s *store) end(ctx context.Context, workspace, name string, late bool) error {
	s.latest.Open = slices.DeleteFunc(s.latest.Open, func(dir string) bool { return filepath.Base(dir) == name })
	spans, err := readRecord(s.dir, name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !spans[0].open {
		return nil
	} else if err != nil {
		return err
	}
	where := spans[0].Location.movedTo(workspace)
	taken, root, err := s.take(ctx, where, "", spans[0].Before.root())
	if err != nil {
		return err
	}
	changed := s.changedOmittedFolders(ctx, where, spans[0], root)
	return s.write(name, entry{Event: ended, After: taken, Late: late, ChangedFolders: changed})
}

// omissions returns the paths that a tree leaves out, as a person would name them.
func (f *trees) omissions(where location, root *node) (omitted []string) {
	var visit func(prefix string, n *node)
	visit = func(prefix string, n *node) {
		for _, child := range f.list(n) {
			if child.omitted() {
				omitted = append(omitted, where.named(prefix+child.name, child))
			} else if child.kind == folder {
				visit(prefix+child.name+"/", child)
			}
		}
	}
	visit("", root)
	return omitted
}

var endArgs = []string{"hmz", "internal", "checkpoint"}

// EndCommand returns the arguments and variables that make this program call [End] and exit. A run gives them to a
// process that outlives it. So the end of a killed run is taken at once, and the user's later edits do not count
// as the run's.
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

// init carries out an [EndCommand]. It cannot be in main, since a program that embeds the host has a main of its
// own.
func init() {
	if len(os.Args) != len(endArgs)+2 || !slices.Equal(os.Args[1:len(endArgs)], endArgs[1:]) {
		return
	}
	workspace, dir := os.Args[len(endArgs)], os.Args[len(endArgs)+1]
	// If the workspace is gone, it may have moved, and its files have not been deleted.
	if _, err := os.Stat(workspace); err == nil {
		_, _ = End(context.Background(), workspace, dir) // on a failure, the next hmz that reads this record takes it
	}
	os.Exit(0)
}
