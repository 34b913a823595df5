package git

import (
	"context"
	"strings"
	"sync"

	"hmz.local/sdk/plugin/failure"
)

// known holds what git has said of objects, by their full IDs. An ID is a hash of the object's content, so no
// change to a repository makes an answer wrong. It does not promise that the object is still there: if git has
// pruned it since, the next command that needs it fails. Nothing is kept of a name that can move, or of a failure.
var known struct {
	sync.Mutex
	answers map[question]any
}

// mostKnown bounds the answers that are kept. Once there are so many, they are all dropped.
const mostKnown = 1024

// A question asks one thing about an object of one repository.
type question struct{ commonDir, topic, id string }

func recall[T any](q question) (answer T, found bool) {
	known.Lock()
	defer known.Unlock()
	answer, found = known.answers[q].(T)
	return answer, found
}

func remember(q question, answer any) {
	known.Lock()
	defer known.Unlock()
	if known.answers == nil || len(known.answers) >= mostKnown {
		known.answers = map[question]any{}
	}
	known.answers[q] = answer
}

// isFullID reports whether name is a whole SHA-1 or SHA-256. git takes that for an object before any ref.
func isFullID(name string) bool {
	return (len(name) == 40 || len(name) == 64) && strings.Trim(name, "0123456789abcdef") == ""
}

// A Commit has the full IDs of a commit, its tree and its first parent, which may be "".
type Commit struct{ ID, Tree, Parent string }

// NoteCommit tells r of a commit that was just made in it, so that git need not be asked about it.
func (r *Repo) NoteCommit(c Commit) { remember(question{r.CommonDir, "commit", c.ID}, c) }

// ReadCommit returns the commit for a ref that a flow gave, which may be a snapshot's bare name.
func (r *Repo) ReadCommit(ctx context.Context, ref string) (Commit, error) {
	if c, found := recall[Commit](question{r.CommonDir, "commit", ref}); found {
		return c, nil
	}
	for _, name := range []string{ref, SnapshotRefs + ref} {
		if strings.ContainsAny(name, "\n\x00") {
			break
		}
		answer, err := r.WithInput([]string{name + "^{commit}"}, "\n").Line(ctx, "cat-file", "--batch")
		if err != nil {
			return Commit{}, err
		}
		if c, found := parseCommit(answer); found {
			r.NoteCommit(c)
			return c, nil
		}
	}
	if ref == "HEAD" {
		return Commit{}, failure.New(failure.NotFound, "the repository has no commit yet; make one, or use clone()")
	}
	return Commit{}, failure.New(failure.NotFound, "there is no commit or snapshot %.200q", ref)
}

// parseCommit reads an answer of git cat-file --batch. That is "ID commit SIZE" with the commit's own lines
// below it, or else one line that says why there is none.
func parseCommit(answer string) (c Commit, found bool) {
	lines := strings.SplitN(answer, "\n", 4)
	if len(lines) < 3 {
		return c, false
	}
	id, _, _ := strings.Cut(lines[0], " ")
	c.ID = strings.Clone(id) // so that the message is not kept in memory too
	c.Tree = strings.Clone(strings.TrimPrefix(lines[1], "tree "))
	if parent, has := strings.CutPrefix(lines[2], "parent "); has {
		c.Parent = strings.Clone(parent)
	}
	return c, true
}

// ResolveCommit is [Repo.ReadCommit] for the ID alone.
func (r *Repo) ResolveCommit(ctx context.Context, ref string) (string, error) {
	c, err := r.ReadCommit(ctx, ref)
	return c.ID, err
}

// treeIfKnown returns the tree of name if that is the ID of a known commit, and otherwise name.
func (r *Repo) treeIfKnown(name string) string {
	if c, found := recall[Commit](question{r.CommonDir, "commit", name}); found {
		return c.Tree
	}
	return name
}

// treeOf returns the tree that name stands for, or "".
func (r *Repo) treeOf(ctx context.Context, name string) (string, error) {
	q := question{r.CommonDir, "tree", name}
	if tree, found := recall[string](q); found {
		return tree, nil
	}
	tree, err := r.LookUp(ctx, name+"^{tree}")
	if tree != "" && isFullID(name) {
		remember(q, tree)
	}
	return tree, err
}

// A Nested is a submodule or a nested repository as a tree records it.
type Nested struct{ Path, Commit string }

// NestedIn returns the submodules and nested repositories of a tree or a commit. The caller must not change the result.
func (r *Repo) NestedIn(ctx context.Context, tree string) ([]Nested, error) {
	tree = r.treeIfKnown(tree)
	q := question{r.CommonDir, "nested", tree}
	nested, found := recall[[]Nested](q)
	if found {
		return nested, nil
	}
	entries, err := r.List(ctx, "ls-tree", "-r", "-d", "-z", "--full-tree", tree)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if rest, isNested := strings.CutPrefix(entry, NestedMode+" commit "); isNested {
			commit, name, _ := strings.Cut(strings.Clone(rest), "\t")
			nested = append(nested, Nested{name, commit})
		}
	}
	if isFullID(tree) {
		remember(q, nested)
	}
	return nested, nil
}
