package safegit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/sdk/plugin/failure"
)

// CheckBranch refuses a name that git takes for no branch, by the rules of git check-ref-format, or that git or a
// server could take for something else.
func CheckBranch(name string) error {
	isOdd := func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r) }
	isOddStep := func(step string) bool { return step == "" || step[0] == '.' || strings.HasSuffix(step, ".lock") }
	switch {
	case strings.ContainsFunc(name, isOdd), slices.ContainsFunc(strings.Split(name, "/"), isOddStep):
	case strings.Contains(name, ".."), strings.Contains(name, "@{"), strings.HasSuffix(name, "."):
	case name == "@", name == "HEAD", name[0] == '-', strings.HasPrefix(name, "refs/"):
	default:
		return nil
	}
	return failure.New(failure.Denied, "%.100q cannot be the name of a branch; use one such as hmz/fix-login", name)
}

func isObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// Branch returns the commit of a local branch, or "", and whether a worktree has the branch checked out.
func (r *Repo) Branch(ctx context.Context, name string) (commit string, checkedOut bool, err error) {
	if err := CheckBranch(name); err != nil {
		return "", false, err
	}
	ref := "refs/heads/" + name
	listed, err := r.ask(ctx, "for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", ref)
	found, isThere := strings.CutPrefix(listed, ref+" ")
	if err != nil || !isThere {
		return "", false, err
	}
	commit, worktree, _ := strings.Cut(found, " ")
	return commit, worktree != "", nil
}

// SetBranch puts a local branch at a commit. The branch must not be checked out.
func (r *Repo) SetBranch(ctx context.Context, name, commit string) error {
	if err := CheckBranch(name); err != nil {
		return err
	}
	err := r.writeRef("refs/heads/"+name, commit)
	if now, _, _ := r.Branch(ctx, name); now != commit {
		return errors.Join(fmt.Errorf("cannot write the local branch; run `git branch -f %s %s`, and try again", name, commit), err)
	}
	return nil
}

// writeRef writes a ref as a plain file. Git would also append to the ref's log, and follow a link that an agent
// has left there.
func (r *Repo) writeRef(ref, commit string) error {
	root, err := os.OpenRoot(r.commonDir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Dir(ref), 0o777); err != nil {
		return err
	}
	temporary := path.Join(path.Dir(ref), rand.Text()+".lock") // git passes over such a name
	file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(commit + "\n")
	if err = errors.Join(err, atomicfile.Sync(file), file.Close()); err == nil {
		err = root.Rename(temporary, ref)
	}
	if err != nil {
		_ = root.Remove(temporary)
	}
	return err
}

// HasCommit reports whether id is the full id of a commit that the repository has.
func (r *Repo) HasCommit(ctx context.Context, id string) bool {
	if !isObjectID(id) {
		return false
	}
	kind, _ := r.git(ctx, "cat-file", "-t", id)
	return kind == "commit"
}

// Contains reports whether commit is tip or one of its ancestors. It is false if the repository lacks either.
func (r *Repo) Contains(ctx context.Context, tip, commit string) bool {
	if !isObjectID(tip) || !isObjectID(commit) {
		return false
	}
	_, err := r.git(ctx, "merge-base", "--is-ancestor", commit, tip)
	return err == nil
}

// Unrelated reports whether two commits are known to have no ancestor in common. A shallow clone cannot know.
func (r *Repo) Unrelated(ctx context.Context, a, b string) bool {
	_, err := r.git(ctx, "merge-base", a, b)
	return statusOf(err) == 1 && !r.shallow
}

// Subjects returns the subjects of the commits that tip has and base lacks, oldest first.
func (r *Repo) Subjects(ctx context.Context, base, tip string) ([]string, error) {
	if !isObjectID(base) || !isObjectID(tip) {
		return nil, nil
	}
	listed, err := r.git(ctx, "log", "-z", "--reverse", "--format=%s", tip, "^"+base, "--")
	return splitZero(listed), err
}

// Template returns the first of some files that a commit has, or "". paths are in lower case, and match in any case.
func (r *Repo) Template(ctx context.Context, commit string, paths []string) string {
	args := []string{"ls-tree", "-z", commit, "--", "."}
	for _, name := range paths {
		if dir := path.Dir(name); dir != "." {
			args = append(args, dir+"/")
		}
	}
	listed, _ := r.git(ctx, args...) // a pull request is worth more than its template
	blobs := map[string]string{}
	for _, entry := range splitZero(listed) {
		about, name, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(about); len(fields) == 3 && strings.HasPrefix(fields[0], "100") {
			blobs[strings.ToLower(name)] = fields[2]
		}
	}
	for _, name := range paths {
		if blob, found := blobs[name]; found {
			text, _ := r.git(ctx, "cat-file", "blob", blob)
			return text
		}
	}
	return ""
}

func splitZero(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}
