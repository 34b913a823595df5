package checkpoint

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func listed(c *Changes) (lines []string) {
	for _, f := range c.Files {
		line := f.Status + " " + f.Path
		if f.Ignored {
			line += " ignored"
		}
		if f.Omitted {
			line += " omitted"
		}
		lines = append(lines, line)
	}
	return lines
}

func (s *stage) expectChanges(want ...string) {
	s.t.Helper()
	if got := listed(s.diff().Changes); !slices.Equal(got, want) {
		s.t.Fatalf("the changes are %q, want %q", got, want)
	}
}

func TestDiffIsGits(t *testing.T) {
	t.Parallel()
	s := newStage(t, project+`printf '*.txt text\n*.py diff=python\n' >.gitattributes; printf 'one\r\ntwo\r\n' >dos.txt; printf 'one\r\n' >raw
		printf 'def f():\n 1\n 2\n 3\n 4\n 5\n' >f.py; mkdir build; echo 1 >build/tracked; ln -s a link; printf '\0a' >binary; echo x >kind
		git add . 2>/dev/null; git add -f build/tracked; git commit -qm more`)
	base := strings.TrimSpace(s.sh("git rev-parse HEAD"))
	s.run(`edit a 3 committed; git commit -qam run; mv b moved; rm -r src; chmod +x notes; printf 'one\r\nthree\r\n' >dos.txt; printf 'two\r\n' >raw
		edit f.py 6 ' 6'; echo 2 >build/tracked; echo x >build/out; echo PORT=2 >.env; ln -sf moved link; printf '\0b' >binary
		printf 'no end' >'sp ace é'; : >empty; rm kind; mkdir kind; echo y >kind/y`)
	d := s.diff()
	if want := s.sh("git add -A 2>/dev/null; git diff --cached " + base); d.Patch != want {
		t.Errorf("got\n%s\nwant\n%s", d.Patch, want)
	}
	stat, err := DiffOf(t.Context(), s.dir, s.last, true)
	if want := s.sh("git diff --cached --stat " + base); err != nil || stat.Patch != want {
		t.Errorf("got %v\n%s\nwant\n%s", err, stat.Patch, want)
	}
	if d.Branch != "main" || d.Base != base || d.EndCommit != strings.TrimSpace(s.sh("git rev-parse HEAD")) {
		t.Errorf("%+v", d.Changes)
	}
	if all := listed(d.Changes); !slices.Contains(all, "modified .env ignored") || !slices.Contains(all, "added build/out ignored") {
		t.Errorf("the changes are %q", all)
	}
}

func TestTheUsersEditsBetweenResumesAreNotTheRuns(t *testing.T) {
	t.Parallel()
	s := newStage(t, project)
	s.run("edit a 1 first")
	first := s.last
	s.sh("edit a 10 user; edit b 1 user")
	s.resume("edit a 20 second; echo x >new")
	s.sh("echo later >later")
	s.last = first
	s.expectChanges("modified a", "added new")
	if patch := s.diff().Patch; strings.Contains(patch, "+user") || !strings.Contains(patch, "+first") || !strings.Contains(patch, "+second") {
		t.Errorf("got\n%s", patch)
	}
	s.undo()
	s.expect("grep -h '[a-z]' a b later; test ! -e new", "user\nuser\nlater")
}

func TestTheUsersEditsOfTheRunsOwnLines(t *testing.T) {
	t.Parallel()
	s := newStage(t, project)
	s.run("seq 9 | tee new apart >close; edit a 1 first; edit b 1 first; echo A=1 >src/.gitignore")
	s.sh("echo MINE | tee -a new apart >>close; edit a 1 MINE; rm b; echo hidden >>src/.gitignore")
	s.resume("edit apart 1 second; echo second >>close; echo x >src/hidden")
	s.sh("edit new 1 MINE")
	s.resume("edit new 5 third")
	s.expectChanges("modified a", "added apart", "modified b", "added close", "added new", "added src/.gitignore", "added src/hidden ignored")
	d := s.diff()
	for line, want := range map[string]int{"MINE": 1, "+first": 2, "+second": 2, "+third": 1} {
		if strings.Count(d.Patch, line) != want {
			t.Errorf("want %s %d times in\n%s", line, want, d.Patch)
		}
	}
	if len(d.Caveats) != 1 || !strings.HasSuffix(d.Caveats[0], "cannot separate: close") {
		t.Errorf("the caveats are %q", d.Caveats)
	}
}

func TestAKilledRunEndsWhenTheNextBegins(t *testing.T) {
	t.Parallel()
	s := newStage(t, project)
	w, _ := s.begin("")
	s.sh("rm a")
	s.expectChanges("deleted a") // so far
	s.sh("rm b")
	s.kill(w)
	killed := s.last
	s.run("rm notes")
	s.last = killed
	s.expectChanges("deleted a", "deleted b")
	if caveats := s.undo().Caveats; len(caveats) != 1 || !strings.Contains(caveats[0], "was killed") {
		t.Errorf("the caveats are %q", caveats)
	}
	s.expect("ls", "a\nb\nsrc")
}

func TestEnvironmentsOutsideTheWorkspaceAreNamed(t *testing.T) {
	t.Parallel()
	s := newStage(t, "")
	s.run("")
	s.last.Began.Envs = []string{"inside=local" + s.dir + "/sub", "beside=local" + s.dir + "2"}
	if caveats := s.diff().Caveats; len(caveats) != 1 || !strings.HasSuffix(caveats[0], "left out: beside=local"+s.dir+"2") {
		t.Errorf("the caveats are %q", caveats)
	}
}

func TestAResumeAfterAnUndo(t *testing.T) {
	t.Parallel()
	s := newStage(t, project)
	s.run("edit a 1 first")
	s.undo()
	if !s.resume("rm b").Undone {
		t.Error("the resume does not know of the undo")
	}
	s.expectChanges("deleted b")
	s.undo()
	s.expect("git status -s", "?? notes")
}

func TestNoSecretIsShownOrLiesInTheStore(t *testing.T) {
	t.Parallel()
	const given, inFile = "given-by-a-flag-0123", "from-the-file-456789"
	s := newStage(t, "mkdir -p a/b/c/d; echo API_KEY="+inFile+" >a/b/c/d/.env")
	w, _ := s.begin("", given)
	s.sh("rm a/b/c/d/.env; echo 'uses " + given + " and " + inFile + "' >code")
	s.finish(w)
	if d := s.diff(); !d.Masked || strings.Contains(d.Patch, given) || strings.Contains(d.Patch, inFile) || !strings.Contains(d.Patch, "+uses ****") {
		t.Errorf("got\n%s", d.Patch)
	}
	dir, _ := Dir()
	spans, err := readRecord(dir, s.last.Name)
	s.check(err)
	stored := []string{recordPath(dir, s.last.Name)}
	for _, id := range packsOf(spans) {
		stored = append(stored, id.in(dir))
	}
	for _, name := range stored {
		data, err := os.ReadFile(name)
		if s.check(err); bytes.Contains(data, []byte(given)) || bytes.Contains(data, []byte(inFile)) {
			t.Errorf("%s has a secret in plain text", name)
		}
	}
}

func TestWhatIsTooLargeIsNamedAndLeftAlone(t *testing.T) {
	t.Parallel()
	s := newStage(t, project+`mkdir -p build/deep data; echo data/ >>.gitignore; echo dev.db >>.gitignore; echo small >data/small; echo 1 >build/deep/tracked; git add -f build/deep/tracked
		mkdir build/many; cd build/many; touch $(seq 1100); cd ../..; dd if=/dev/null of=huge bs=1048576 seek=101 2>/dev/null; head -c 2000000 /dev/zero | tee dev.db >large
		dd if=/dev/null of=data/large bs=1048576 seek=33 2>/dev/null`)
	start := s.run(`echo 2 >build/deep/tracked; rm huge large dev.db; echo other >data/small; cd data; touch $(seq 1100)`)
	if want := []string{"build/many/", "data/large", "huge"}; !slices.Equal(start.Omitted, want) {
		t.Errorf("omitted %q, want %q", start.Omitted, want)
	}
	if !slices.Equal(s.lost, []string{"huge"}) {
		t.Errorf("lost %q", s.lost)
	}
	if left := s.undo().Left; len(left) != 1101 || left[1100] != "huge" {
		t.Errorf("left %q", left)
	}
	s.expect("cat build/deep/tracked data/small; cat large dev.db | wc -c | tr -d ' '; ls build/many | wc -l | tr -d ' '", "1\nsmall\n4000000\n1100")
}

func TestAChangeInAnOmittedFolderIsNamed(t *testing.T) {
	t.Parallel()
	const modified = "modified build/ ignored omitted"
	for name, test := range map[string]struct{ run, change string }{
		"only read":        {"cat build/*/deep/f; ln build/z/deep/f ../link", ""},
		"written in place": {"echo 2 >build/z/deep/f; touch -t 200101010000 build/z/deep/f", modified},
		"a file deleted":   {"rm build/z/deep/f", modified},
		"a file added":     {"touch build/new", modified},
		"all but emptied":  {"rm -r build/many", modified},
		"made anew":        {"rm -r build; mkdir build", modified},
		"deleted":          {"rm -r build", "deleted build/ ignored omitted"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The pause lets the file system's clock tick before the run starts.
			s := newStage(t, project+"mkdir -p build/many build/z/deep; echo 1 >build/z/deep/f; cd build/many; touch $(seq 1001); sleep 0.05")
			var changes, named []string
			if test.change != "" {
				changes, named = []string{test.change}, []string{"build/"}
			}
			w, _ := s.begin("")
			s.sh(test.run)
			s.expectChanges(changes...) // while it is live
			s.finish(w)
			s.expectChanges(changes...)
			if left := s.undo().Left; !slices.Equal(s.lost, named) || !slices.Equal(left, named) {
				t.Errorf("the run names %q and the undo %q, want %q", s.lost, left, named)
			}
		})
	}
}

func TestACrowdedWorkspaceKeepsWhatGitTracks(t *testing.T) {
	whole, each := wholeTree, crowdedFolder
	defer func() { wholeTree, crowdedFolder = whole, each }()
	wholeTree, crowdedFolder = limit{60, 1 << 20}, limit{30, 1 << 20}
	s := newStage(t, project+"mkdir src/data small; touch small/x; cd src; touch $(seq 40); git add .; cd data; touch $(seq 40)")
	if start := s.run("rm src/40 small/x notes; touch src/new"); !slices.Equal(start.Omitted, []string{"src/data/"}) {
		t.Errorf("omitted %q", start.Omitted)
	}
	s.expectChanges("deleted notes", "deleted small/x", "deleted src/40", "added src/new")
}

func TestARepeatRunStoresNoFileAgain(t *testing.T) {
	t.Parallel()
	s := newStage(t, project+"head -c 900000 /dev/zero >large")
	git := s.files(true)
	s.run("")
	s.run("touch large")
	dir, _ := Dir()
	spans, err := readRecord(dir, s.last.Name)
	s.check(err)
	var size int64
	for _, id := range slices.Compact(slices.Sorted(slices.Values(packsOf(spans)))) {
		info, err := os.Stat(id.in(dir))
		s.check(err)
		size += info.Size()
	}
	if size > 1_000_000 {
		t.Errorf("the packs have %d bytes", size)
	}
	s.expectChanges()
	s.expectSame("the workspace and its .git", s.files(true), git)
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	t.Parallel()
	s := newStage(t, "echo 1 >x; touch -t 200101010000 x; sleep 0.1")
	s.run("echo 2 >x; touch -t 200101010000 x")
	s.expectChanges("modified x")
}

func TestOnlyCopy(t *testing.T) {
	t.Parallel()
	for run, want := range map[string]string{
		"edit notes 1 x; rm a; mv .env moved": "",
		"rm notes":                            "notes",
		"rm .env":                             ".env",
		"rm -rf .git":                         "refs/heads/main",
	} {
		s := newStage(t, project)
		s.run(run)
		if what, err := OnlyCopy(t.Context(), s.last.Name); err != nil || strings.TrimSuffix(what, ", which the run deleted") != want {
			t.Errorf("%s: got %q, %v; want %q", run, what, err, want)
		}
		s.undo()
		if what, err := OnlyCopy(t.Context(), s.last.Name); err != nil || what != "" {
			t.Errorf("%s, undone: got %q, %v", run, what, err)
		}
	}
}

func TestIgnoreRulesAreGits(t *testing.T) {
	t.Parallel()
	paths := []string{"a", "b.o", "c d", "#x", "!y", "e ", "x-", "d/a", "d/b.o", "d/e/a", "d/e/f/B1", "e/d/a", "e/]"}
	var script strings.Builder
	script.WriteString("git init -q; mkdir -p d/e/f e/d; touch")
	for _, name := range paths {
		fmt.Fprintf(&script, " './%s'", name)
	}
	s := newStage(t, script.String())
	for _, rules := range []string{
		"a", "/a", "a/", "d/", "/d", "*.o\n!d/*.o", "d/*", "d/**", "**/a", "d/**/a", "**/d/a", "d/**/", "*\n!*/\n!a", "d/\n!d/a", "*/a", "?.o  ",
		`\#x`, `\!y`, "#x", `e\ `, "c d\r", "[!a]", "[a-c].*", "[[:upper:]][[:digit:]]", "[]]", "x[a-]", "[a", "d**", "\ufeffa", "***/a",
	} {
		for _, dir := range []string{"", "d/"} {
			name := filepath.Join(s.dir, dir, ".gitignore")
			s.check(os.WriteFile(name, []byte(rules+"\n"), 0o600))
			want := fields(s.sh("git ls-files -z --others --ignored --exclude-standard"))
			for _, path := range paths {
				v, steps := view{}, strings.Split(path, "/")
				for i, step := range steps {
					if v.path == strings.TrimSuffix(dir, "/") {
						v = v.withRules(rules)
					}
					v = v.down(step, i < len(steps)-1)
				}
				if v.ignored != slices.Contains(want, path) {
					t.Errorf("%q in %s.gitignore: %q is ignored: %v", rules, dir, path, v.ignored)
				}
			}
			s.check(os.Remove(name))
		}
	}
}

func FuzzParsers(f *testing.F) {
	f.Add(encodeEntries([]*node{newFile("a", 0o644, nil), newFolder("b", 0o755, nil)}))
	f.Add([]byte("!a/**/[[:digit:]-]\\ \n" + strings.Repeat("0", 40) + " refs/heads/x"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if children, err := decodeEntries(data); err == nil && !bytes.Equal(encodeEntries(children), data) {
			t.Error("entries do not come back as they were")
		}
		ignores(parseRules("", string(data)), "a/b/c", false)
		if _, name := packedRef(string(data)); name != "" && !filepath.IsLocal(name) {
			t.Errorf("the ref %q leaves its folder", name)
		}
	})
}
