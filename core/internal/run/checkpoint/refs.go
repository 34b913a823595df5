package checkpoint

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// refs has the value of each ref, HEAD among them: an object's name, or "ref: " and another ref.
// A ref that is not there has the value "".
type refs map[string]string

const symbolic = "ref: "

// refsOf reads the refs of a git folder, as gitrepository-layout(5) describes them.
func (f *trees) refsOf(git *node, worktree string) refs {
	found := refs{}
	for line := range strings.Lines(string(f.read(f.at(git, "packed-refs")))) {
		if value, name := packedRef(line); name != "" {
			found[name] = value
		}
	}
	loose := func(name string, n *node) {
		if !n.is(folder) {
			found[name] = f.text(n)
			if found[name] == "" {
				found[name] = "broken"
			}
		}
	}
	for _, n := range f.list(f.at(git, "refs")) {
		f.walk("refs/"+n.name, n, loose)
	}
	if head := f.at(git, path.Join(worktree, "HEAD")); head != nil {
		loose("HEAD", head)
	}
	return found
}

// packedRef reads a line of packed-refs. The name is "" for one that has no ref.
func packedRef(line string) (value, name string) {
	value, name, _ = strings.Cut(strings.TrimSuffix(line, "\n"), " ")
	invalid := func(step string) bool { return !validName(step) }
	if !isObjectName(value) || !strings.HasPrefix(name, "refs/") || slices.ContainsFunc(strings.Split(name, "/"), invalid) {
		return "", ""
	}
	return value, name
}

func isObjectName(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// branch returns the ref that HEAD names, or "".
func (r refs) branch() string {
	if name, named := strings.CutPrefix(r["HEAD"], symbolic); named {
		return name
	}
	return ""
}

// head returns the commit that is checked out, or "".
func (r refs) head() string {
	commit := r["HEAD"]
	if r.branch() != "" {
		commit = r[r.branch()]
	}
	if !isObjectName(commit) {
		return ""
	}
	return commit
}

// mergeRefs sets the refs in a git folder that is otherwise merged.
func (g *gitMerger) mergeRefs(merged *node) *node {
	base, ours, theirs := g.refsOf(g.git.base, g.worktree), g.refsOf(g.git.ours, g.worktree), g.refsOf(g.git.theirs, g.worktree)
	names := slices.Concat(slices.Collect(maps.Keys(base)), slices.Collect(maps.Keys(theirs)))
	slices.Sort(names)
	wanted := maps.Clone(ours)
	elsewhere := g.checkedOutElsewhere()
	for _, name := range slices.Compact(names) {
		switch {
		case base[name] == theirs[name], ours[name] == theirs[name]:
		case strings.HasSuffix(name, ".lock") && theirs[name] != "":
		case slices.Contains(elsewhere, name) && isObjectName(ours[name]):
			g.left = append(g.left, name+", which another worktree has checked out")
		case base[name] == ours[name], g.resuming && ours[name] == "":
			wanted[name] = theirs[name]
		case name == "HEAD" && (ours.branch() != "" || base.branch() != ""): // the user has checked out something else
		case name == "refs/stash", strings.HasPrefix(name, "refs/remotes/"), strings.HasPrefix(name, "refs/hmz/"):
		default:
			wanted[name] = g.moved(name, base[name], ours[name], theirs)
		}
	}
	if branch := ours.branch(); wanted[branch] != "" && wanted[branch] != theirs[branch] && base[branch] != ours[branch] {
		wanted["HEAD"] = ours["HEAD"] // the user has gone on to commit there
	}
	maps.DeleteFunc(wanted, func(_, value string) bool { return value == "" })
	return g.withRefs(merged, wanted)
}

// moved returns the new value of a ref that both the run and the user have changed.
func (g *gitMerger) moved(name, base, ours string, theirs refs) string {
	onto := theirs[name]
	if !isObjectName(onto) { // the run made this branch
		onto = theirs.head()
	}
	clash := name
	if isBranch := name == "HEAD" || strings.HasPrefix(name, "refs/heads/"); isBranch && isObjectName(base) && isObjectName(ours) {
		tip, paths := g.replay(base, ours, onto)
		if tip != "" {
			if tip != ours {
				g.replayed = append(g.replayed, strings.TrimPrefix(name, "refs/heads/"))
			}
			return tip
		}
		if len(paths) > 0 {
			clash = strings.Join(paths, ", ") + " in a later commit on " + name
		}
	}
	if g.git.path != g.location.repository() {
		clash += " in " + g.location.shown(g.git.path)
	}
	g.conflicts = append(g.conflicts, clash)
	return ours
}

// checkedOutElsewhere returns the branches of the other worktrees, whose files an undo does not touch.
func (g *gitMerger) checkedOutElsewhere() (branches []string) {
	states := map[string]*node{"": g.git.ours}
	for _, n := range g.list(g.at(g.git.ours, "worktrees")) {
		states["worktrees/"+n.name] = n
	}
	delete(states, g.worktree)
	for _, state := range states {
		branches = append(branches, strings.TrimPrefix(g.text(g.at(state, "HEAD")), symbolic))
	}
	return branches
}

// withRefs returns a git folder with exactly the wanted refs.
func (g *gitMerger) withRefs(git *node, wanted refs) *node {
	packed := g.down(g.git, "packed-refs")
	if g.same(packed.base, packed.ours) || g.resuming && packed.ours == nil {
		git = g.with(git, "packed-refs", packed.theirs)
	}
	git = g.unpack(git, wanted)
	has := g.refsOf(git, g.worktree)
	location := func(name string) string {
		if name == "HEAD" {
			return path.Join(g.worktree, name)
		}
		return name
	}
	for name := range has {
		if wanted[name] != has[name] {
			git = g.with(git, location(name), nil)
		}
	}
	has = g.refsOf(git, g.worktree)
	for name, value := range wanted {
		if has[name] == value {
			continue
		}
		loose := g.at(g.git.theirs, location(name))
		if g.text(loose) != value {
			loose = newFile(path.Base(name), git.perm&0o666, []byte(value+"\n"))
		}
		git = g.with(git, location(name), loose)
	}
	for name := range wanted {
		for above := path.Dir(name); above != "."; above = path.Dir(above) {
			if wanted[above] != "" {
				g.conflicts = append(g.conflicts, above+" and "+name+", which git cannot both have")
			}
		}
	}
	return git
}

// unpack drops from packed-refs the refs that are not wanted.
func (g *gitMerger) unpack(git *node, wanted refs) *node {
	packed := g.at(git, "packed-refs")
	var kept strings.Builder
	dropping, dropped := false, false
	for line := range strings.Lines(string(g.read(packed))) {
		if line[0] != '^' { // such a line belongs to the tag above it
			_, name := packedRef(line)
			dropping = name != "" && wanted[name] == ""
		}
		if dropping {
			dropped = true
		} else {
			kept.WriteString(line)
		}
	}
	if !dropped {
		return git
	}
	return g.with(git, packed.name, newFile(packed.name, packed.perm, []byte(kept.String())))
}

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

// listCommit returns the files of a commit, and the scratch repository with an index that has them. The commit ""
// has no files.
func (g *gitMerger) listCommit(repo *scratch, commit string) (listing, *scratch) {
	indexed, err := repo.withIndex(g.trees, nil)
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

// rewrite returns a commit's text with another tree and the remade parents. It drops any signature, which would no
// longer be valid.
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
			value = parent
			dropping = parent == ""
		} else if key == "tree" {
			value = tree
		}
		if !dropping {
			out.WriteString(key + " " + value + "\n")
		}
	}
	return out.String() + "\n" + message
}
