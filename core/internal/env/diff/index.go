package diff

import (
	"context"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/machine/copies"
)

// An index is a [Tracker]'s copy of the repository's index. It lies in the temporary
// folder of env, with the objects that it needs and the repository lacks.
type index struct {
	env    environment.Environment
	exists bool
	// edits are the changes that addOnly has found since the tree was last saved, by their paths from the
	// repository's top. Each is a mode and an ID. To write them to a large index would take most of the time.
	edits map[string]string
	facts *indexFacts // nil if they must be read again
	// doubted are the paths, from the tracker's folder, that the next addAll must read whatever their times say.
	doubted []string
}

// The steps of an index's scripts. $own is its folder, and the file tree there names the tree that was last saved.
const (
	begin = `own=$1 spec=$2; shift 2
`
	findPlaces = `(unset GIT_INDEX_FILE GIT_OBJECT_DIRECTORY
quiet_git rev-parse --path-format=absolute --git-path index --git-path objects --git-dir --git-common-dir --show-toplevel >"$own/places")
`
	copyIndex = `mkdir -p "$own/objects/info"
{ read -r index; read -r objects; } <"$own/places"
if [ -e "$index" ]; then cp -p "$index" "$own/index"; else rm -f "$own/index"; fi
printf '%s\n' "$objects" >"$own/objects/info/alternates"
`
	// A split index would put its shared part in the repository.
	useIndex = `export GIT_INDEX_FILE="$own/index" GIT_OBJECT_DIRECTORY="$own/objects"
own_git() { quiet_git -c core.splitIndex=false -c core.compression=1 "$@"; }
`
	applyEdits = `own_git update-index -z --index-info
`
	// It passes over an unreadable file, which must not hide the changes to others.
	addPaths = `own_git add --all --sparse --ignore-errors -- "$@" || [ $? = 1 ]
`
	saveTree = `own_git write-tree >"$own/tree"
`
	sinceSaved = `read -r since <"$own/tree"
`
	sinceIndex = `since=$(own_git write-tree)
`
	sinceOrigin = `since=` + git.BaseRef + "\n"
	printPatch  = `own_git diff-index --cached --patch --find-renames --no-ext-diff --no-textconv "$since" -- . "$spec"
`
	printSettings = `quiet_git config --list -z --show-origin
`
	// It goes on with an index that has only the given paths, and the edits. git refuses the line "failed".
	narrowIndex = `export GIT_INDEX_FILE="$own/narrow"
[ ! -e "$own/narrow" ] || rm "$own/narrow"
{ own_git ls-tree -r -z --full-name "$since" -- "$@" || printf 'failed\0'; cat; } | ` + applyEdits
	saveChanges = `own_git diff-index --cached -z --no-renames "$since" -- >"$own/changes"
[ -s "$own/changes" ] || exit 0
`
)

// reset has the next script copy the repository's index again.
func (x *index) reset() { *x = index{env: x.env} }

// script runs some steps, with pathspecs as their arguments. It makes the index if there is none.
func (x *index) script(ctx context.Context, stdout io.Writer, input, steps, pathspecs []string) error {
	script := begin
	if !x.exists {
		script += findPlaces + copyIndex
	}
	script += useIndex + strings.Join(steps, "")
	args := slices.Concat([]string{x.env.TempDir, git.OutsideHmzDir}, pathspecs)
	err := git.In(&x.env).WithInput(input, "\x00").ScriptTo(ctx, stdout, script, args...)
	x.exists = x.exists || err == nil
	return err
}

// run runs some steps on the whole index, with the edits in it.
func (x *index) run(ctx context.Context, stdout io.Writer, steps ...string) error {
	if len(x.edits) > 0 {
		steps = slices.Concat([]string{applyEdits}, steps)
	}
	return x.script(ctx, stdout, x.editLines(), steps, []string{git.OutsideHmzDir, "."})
}

// editLines returns the edits as git update-index reads them. Removals come first, since a file may replace a folder.
func (x *index) editLines() []string {
	lines := make([]string, 0, len(x.edits))
	for name, entry := range x.edits {
		lines = append(lines, entry+"\t"+name)
	}
	slices.Sort(lines) // a removal has the mode 000000
	return lines
}

// read returns a file that a step has written.
func (x *index) read(name string) (string, error) {
	dir, err := x.env.Machine.OpenDir(x.env.TempDir)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	content, err := fs.ReadFile(dir, name)
	return string(content), err
}

// sinceMark returns the step that sets $since to the files as git last saw them.
func (x *index) sinceMark() string {
	if len(x.edits) > 0 {
		return sinceIndex
	}
	return sinceSaved
}

// addAll has git look at all the files, between some other steps. Unless those save
// the tree, neither addOnly nor sinceMark may be used before the next addAll.
func (x *index) addAll(ctx context.Context, stdout io.Writer, before string, after ...string) error {
	if err := x.forgetTimes(ctx); err != nil {
		return err
	}
	err := x.run(ctx, stdout, slices.Concat([]string{before, addPaths}, after)...)
	x.edits, x.facts = nil, nil
	return err
}

// forgetTimes writes the doubted entries again, which drops the sizes and times that git has kept of them.
func (x *index) forgetTimes(ctx context.Context) error {
	if len(x.doubted) == 0 {
		return nil
	}
	entries, err := x.entries(ctx, "own_git ls-files -z -v --stage --full-name\n")
	if err != nil {
		return err
	}
	isDoubted := copies.NamesOf(x.doubted)
	x.doubted = nil
	var lines []string
	for name, entry := range entries {
		// The name is from the repository's top. It does no harm to read another file whose path ends alike.
		tail := name
		for tail != "" && !isDoubted[tail] {
			_, tail, _ = strings.Cut(tail, "/")
		}
		if entry, isPlain := strings.CutPrefix(entry, plainTag); isPlain && tail != "" {
			lines = append(lines, entry+"\t"+name)
		}
	}
	return x.script(ctx, io.Discard, lines, []string{applyEdits}, nil)
}

// addOnly has git look at some paths, and writes their changes to patch unless that is nil. If
// it reports false it has changed nothing, and addAll must do the work. That is so, for one,
// when a path has gone that git never had.
func (x *index) addOnly(ctx context.Context, paths []string, patch io.Writer) bool {
	const maxEdits = 1000
	if len(x.edits) > maxEdits || x.facts == nil && x.readFacts(ctx) != nil || x.isOdd() || slices.ContainsFunc(paths, x.facts.isInNested) {
		return false
	}
	steps := []string{sinceSaved, narrowIndex, sinceIndex, addPaths, saveChanges}
	if patch == nil {
		patch = io.Discard
	} else {
		steps = append(steps, printPatch)
	}
	// None is in hmz's folder. With a pathspec that excludes it, git add would pass over some deep paths.
	pathspecs := make([]string, len(paths))
	for i, name := range paths {
		pathspecs[i] = ":(literal)" + name
	}
	if x.script(ctx, patch, x.editLines(), steps, pathspecs) != nil {
		return false
	}
	changes, err := x.read("changes")
	if err != nil {
		return false
	}
	if x.edits == nil {
		x.edits = map[string]string{}
	}
	for _, change := range git.ParseChanges(strings.Split(changes, "\x00")) {
		x.edits[change.Path] = change.NewMode + " " + change.NewID
	}
	return true
}

// indexFacts sum up the entries of an index. Their paths are from the tracker's folder.
type indexFacts struct {
	hasMarks bool            // such as --assume-unchanged, which an index made from a tree would lack
	nested   map[string]bool // the repositories
	folders  map[string]bool // those that hold an entry or are one, by looseName
}

// isOdd reports whether the index is known to be one for which addOnly would give a wrong result.
func (x *index) isOdd() bool { return x.facts != nil && x.facts.hasMarks }

func (x *index) readFacts(ctx context.Context) error {
	// All of the repository is listed, since git reads the rules of a folder above from the index if they are not checked out.
	var listing strings.Builder
	if err := x.run(ctx, &listing, "own_git ls-files -z -v --stage -- :/\n"); err != nil {
		return err
	}
	facts := &indexFacts{nested: map[string]bool{}, folders: map[string]bool{}}
	var lastFolder string
	for line := range strings.SplitSeq(listing.String(), "\x00") {
		entry, name, isEntry := strings.Cut(line, "\t")
		if !isEntry {
			continue
		}
		facts.hasMarks = facts.hasMarks || entry[0] != 'H'
		folder, _ := path.Split(name)
		if strings.Contains(entry, " "+git.NestedMode+" ") {
			facts.nested[name] = true
			folder = name
		}
		if folder != lastFolder {
			lastFolder = folder
			for above := looseName(path.Clean(folder)); !facts.folders[above]; above = path.Dir(above) {
				facts.folders[above] = true
			}
		}
	}
	x.facts = facts
	return nil
}

func (f *indexFacts) isInNested(name string) bool {
	for name != "." && name != "/" {
		name = path.Dir(name)
		if f.nested[name] {
			return true
		}
	}
	return false
}

// looseName is the same for all the ways in which a disk may spell a path.
func looseName(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		if strings.ContainsFunc(part, func(r rune) bool { return r >= utf8.RuneSelf }) {
			parts[i] = "?"
		}
	}
	return strings.ToLower(strings.Join(parts, "/"))
}

// ignored returns those of some folders in which git never looks, since it ignores them and tracks nothing there.
func (x *index) ignored(ctx context.Context, folders []string) ([]string, error) {
	input := make([]string, len(folders))
	for i, folder := range folders {
		input[i] = "./" + folder // or a colon at its start would be magic
	}
	// With the index, git would compare each folder with each entry.
	var output strings.Builder
	if err := x.script(ctx, &output, input, []string{"own_git check-ignore --no-index -z --stdin || [ $? = 1 ]\n"}, nil); err != nil || output.Len() == 0 {
		return nil, err
	}
	if err := x.readFacts(ctx); err != nil {
		return nil, err
	}
	var ignored []string
	for folder := range strings.SplitSeq(output.String(), "\x00") {
		folder = strings.TrimPrefix(folder, "./")
		if folder != "" && !x.facts.folders[looseName(folder)] {
			ignored = append(ignored, folder)
		}
	}
	return ignored, nil
}
