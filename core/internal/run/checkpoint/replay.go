package checkpoint

import (
	"slices"
	"strings"
)

// replay takes the run's commits, which lead from onto to base, out of a branch that the user
// has since moved to ours. It makes each later commit again without the run's changes, with its
// author, dates and message. It returns the new tip, or "" and the paths that conflict.
// onto is "" if the run made the first commit.
func (g *gitMerger) replay(base, ours, onto string) (tip string, clashes []string) {
	repo := g.objects.open()
	if repo == nil {
		return "", nil
	}
	contains := func(commit, ancestor string) bool {
		_, err := repo.output("", "merge-base", "--is-ancestor", ancestor, commit)
		return err == nil
	}
	if !contains(ours, base) {
		// The user has rewritten the branch. That stands if it has all of the start's commits and none of the run's.
		if shared, _ := repo.line("", "merge-base", base, ours); onto != "" && contains(ours, onto) && (shared == "" || contains(onto, shared)) {
			return ours, nil
		}
		return "", nil
	}
	if onto == base {
		return ours, nil
	}
	later, err := repo.line("", "rev-list", "--reverse", "--topo-order", "--ancestry-path", base+".."+ours)
	if g.failed(err) {
		return "", nil
	}
	// A later merge may bring the run's commits back in by another parent.
	for parent := range strings.FieldsSeq(g.outerParents(repo, base, ours)) {
		if shared, _ := repo.line("", "merge-base", base, parent); shared != "" && (onto == "" || !contains(onto, shared)) {
			return "", nil
		}
	}
	runsEnd, _ := g.listCommit(repo, base)
	runsStart, _ := g.listCommit(repo, onto)
	remade := map[string]string{base: onto}
	for commit := range strings.FieldsSeq(later) {
		entries, indexed := g.listCommit(repo, commit)
		if g.err != nil {
			return "", nil
		}
		changes, clashes := g.mergeListings(runsEnd, entries, runsStart)
		if len(clashes) > 0 || g.failed(update(indexed, changes, len(commit) == 64)) {
			return "", clashes
		}
		tree, err := indexed.line("", "write-tree", "--missing-ok")
		g.failed(err)
		text, err := repo.output("", "cat-file", "commit", commit)
		g.failed(err)
		remade[commit], err = repo.line(rewrite(text, tree, remade), "hash-object", "-t", "commit", "-w", "--stdin")
		g.failed(err)
	}
	return remade[ours], nil
}

// outerParents returns the parents of the commits after base that do not themselves descend from it.
func (g *gitMerger) outerParents(repo *scratch, base, ours string) string {
	out, err := repo.output("", "rev-list", "--parents", "--ancestry-path", base+".."+ours)
	g.failed(err)
	inner := map[string]bool{base: true}
	for line := range strings.Lines(out) {
		inner[strings.Fields(line)[0]] = true
	}
	return strings.Join(slices.DeleteFunc(strings.Fields(out), func(commit string) bool { return inner[commit] }), " ")
}

// listCommit returns a commit's files, and the scratch with an index that has them. "" has none.
func (g *gitMerger) listCommit(repo *scratch, commit string) (listing, *scratch) {
	indexed, err := repo.withIndex(g.forest, nil)
	if err == nil && commit != "" {
		_, err = indexed.output("", "read-tree", commit)
	}
	if g.failed(err) {
		return listing{}, nil
	}
	entries, _, err := listIndex(indexed)
	g.failed(err)
	return entries, indexed
}

// rewrite returns a commit's text with another tree and the remade parents. A signature would no longer hold.
func rewrite(commit, tree string, remade map[string]string) string {
	headers, message, _ := strings.Cut(commit, "\n\n")
	var out strings.Builder
	dropping := false
	for line := range strings.SplitSeq(headers, "\n") {
		key, value, _ := strings.Cut(line, " ")
		if key != "" { // else the line continues the one above
			dropping = strings.HasPrefix(key, "gpgsig")
		}
		if parent, found := remade[value]; key == "parent" && found {
			value, dropping = parent, parent == ""
		} else if key == "tree" {
			value = tree
		}
		if !dropping {
			out.WriteString(key + " " + value + "\n")
		}
	}
	return out.String() + "\n" + message
}
