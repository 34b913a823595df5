package git

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/gitconfig"
	"hmz.local/core/internal/machine/fence/safefile"
	"hmz.local/core/internal/machine/fence/toolhome"
)

// This file spares git the two questions that nearly every operation begins with: where the repository is, and what
// its settings are. An answer is kept under a digest of all that git derives it from: the command's folder, variables
// and fence, and the content of each file that git reads for it. Those files are read again for every question, so
// any change makes the answer invalid. They are only digested, and nothing in them is run or shown.

// mostAnswers bounds the answers that are kept. When it is reached, all are forgotten.
const mostAnswers = 256

var answers = struct {
	sync.Mutex
	byDigest map[string]string
}{byDigest: map[string]string{}}

// The sources of an answer, as they are at one moment.
type sources struct {
	digest                 hash.Hash
	top, gitDir, commonDir string   // as hmz finds them
	settings               []string // the files of settings that were read, with their links resolved
	doubtful               bool     // git may read a file that is not in the digest
}

// ask returns git's output, from memory if no source has changed. read finds the sources, and agrees reports whether
// git's output shows that they were the right ones.
func (g Runner) ask(ctx context.Context, read func(Runner) *sources, agrees func(*sources, string) bool, args ...string) (string, error) {
	if !g.Env.Machine.IsLocal() || ctx.Err() != nil {
		return g.Line(ctx, args...)
	}
	before := read(g)
	key := string(before.digest.Sum(nil)) + args[0]
	answers.Lock()
	answer, known := answers.byDigest[key]
	answers.Unlock()
	if known && !before.doubtful {
		return answer, nil
	}
	answer, err := g.Line(ctx, args...)
	if err != nil || before.doubtful || !agrees(before, answer) || !bytes.Equal(before.digest.Sum(nil), read(g).digest.Sum(nil)) {
		return answer, err
	}
	answers.Lock()
	defer answers.Unlock()
	if len(answers.byDigest) == mostAnswers {
		clear(answers.byDigest)
	}
	answers.byDigest[key] = answer
	return answer, nil
}

// location returns the lines that name the repository's top, its git folder, its common folder, and g's folder in it.
func (g Runner) location(ctx context.Context) (string, error) {
	agrees := func(s *sources, answer string) bool {
		return strings.HasPrefix(answer, s.top+"\n"+s.gitDir+"\n"+s.commonDir+"\n")
	}
	return g.ask(ctx, readLocation, agrees, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir", "--show-prefix")
}

// A setting is one of git's.
type setting struct {
	file       string // "" unless it comes from one
	key, value string
}

// settings returns all of git's settings, in the order in which it reads them.
func (g Runner) settings(ctx context.Context) ([]setting, error) {
	agrees := func(s *sources, answer string) bool {
		files := map[string]bool{}
		for _, given := range parseSettings(answer) {
			files[given.file] = true
		}
		delete(files, "")
		for file := range files {
			if !slices.Contains(s.settings, fence.Resolved(from(s.top, file))) {
				return false
			}
		}
		return true
	}
	answer, err := g.ask(ctx, readSettings, agrees, "config", "--list", "-z", "--show-origin")
	return parseSettings(answer), err
}

func parseSettings(listed string) (settings []setting) {
	for pair := range slices.Chunk(strings.Split(listed, "\x00"), 2) {
		if len(pair) < 2 {
			break
		}
		var given setting
		if file, inFile := strings.CutPrefix(pair[0], "file:"); inFile {
			given.file = file
		}
		given.key, given.value, _ = strings.Cut(pair[1], "\n")
		settings = append(settings, given)
	}
	return settings
}

// readLocation reads what git looks at to find a repository. See setup.c in its source.
func readLocation(g Runner) *sources {
	s := &sources{digest: sha256.New(), top: fence.Resolved(g.Dir)}
	fmt.Fprintf(s.digest, "%q %q %#v %t", g.Dir, g.Variables(), g.Env.Request(), g.Unfenced || g.Env.Fencer == nil)
	for {
		s.addEntry(s.top)
		s.addEntry(s.top + "/HEAD") // with that, the folder itself could be a bare repository
		if s.top == "/" || safefile.Exists(s.top+"/.git") {
			break
		}
		s.top = filepath.Dir(s.top)
	}
	s.gitDir = filepath.Join(s.top, ".git")
	if named, isPointer := strings.CutPrefix(s.addFile(s.gitDir), "gitdir: "); isPointer {
		s.gitDir = fence.Resolved(from(s.top, strings.TrimRight(named, "\r\n")))
		s.addFile(s.gitDir + "/gitdir") // the fence shows the git folder only if this names the worktree
	}
	s.commonDir = s.gitDir
	if named := s.addFile(s.gitDir + "/commondir"); named != "" {
		s.commonDir = fence.Resolved(from(s.gitDir, strings.TrimRight(named, "\r\n")))
	}
	for _, dir := range []string{s.gitDir, s.commonDir + "/objects", s.commonDir + "/refs"} {
		s.addEntry(dir)
	}
	head := string(safefile.Start(s.gitDir+"/HEAD", 0, 256))
	if len(head) > 40 && strings.Trim(head, "0123456789abcdef") == "\n" {
		head = "detached" // which commit it is decides nothing here
	}
	fmt.Fprintf(s.digest, "%q", head)
	s.addFile(s.commonDir + "/config")
	s.addFile(s.gitDir + "/config.worktree")
	return s
}

// readSettings reads every file from which git could take a setting, whatever the condition of its include.
func readSettings(g Runner) *sources {
	s := readLocation(g)
	vars := toolhome.Parse(g.Variables())
	home := vars["HOME"]
	files := []string{
		"/etc/gitconfig", home + "/.gitconfig", home + "/.config/git/config", vars["XDG_CONFIG_HOME"] + "/git/config",
		vars["GIT_CONFIG_SYSTEM"], vars["GIT_CONFIG_GLOBAL"], vars["GIT_CONFIG"], s.commonDir + "/config", s.gitDir + "/config.worktree",
	}
	for _, dir := range filepath.SplitList(vars["PATH"]) {
		if safefile.Exists(dir + "/git") {
			files = append(files, filepath.Join(dir, "../etc/gitconfig")) // a git that is installed outside /usr reads this
			break
		}
	}
	for _, file := range files {
		if file != "" {
			s.addSettings(from(s.top, file), home)
		}
	}
	for name, value := range vars {
		s.doubtful = s.doubtful || strings.HasPrefix(name, "GIT_CONFIG_") && strings.Contains(strings.ToLower(value), "include")
	}
	// An include can depend on the branch, which HEAD does not name if the refs are kept in a table.
	s.doubtful = s.doubtful || safefile.Exists(s.commonDir+"/reftable")
	return s
}

// mostSettingsFiles bounds the includes that are followed, and so ends a cycle of them.
const mostSettingsFiles = 64

func (s *sources) addSettings(file, home string) {
	if len(s.settings) == mostSettingsFiles {
		s.doubtful = true
		return
	}
	s.settings = append(s.settings, fence.Resolved(file))
	for _, line := range gitconfig.Split(s.addFile(file)) {
		if !line.IsInclude() {
			continue
		}
		included := line.Value
		if rest, inHome := strings.CutPrefix(included, "~/"); inHome {
			included = home + "/" + rest
		}
		s.doubtful = s.doubtful || strings.HasPrefix(included, "~") || strings.HasPrefix(included, "%(") || strings.Contains(line.Text, `\`)
		s.addSettings(from(file[:strings.LastIndexByte(file, '/')], included), home)
	}
}

// addEntry adds what kind of thing is at path, and whose it is. It reports whether that is a regular file or a link.
func (s *sources) addEntry(path string) (mayHaveContent bool) {
	fmt.Fprintf(s.digest, "%q", path)
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	fmt.Fprint(s.digest, info.Mode(), info.Sys().(*syscall.Stat_t).Uid)
	if info.Mode().Type() == os.ModeSymlink {
		fmt.Fprintf(s.digest, "%q", fence.Resolved(path))
		return true
	}
	s.doubtful = s.doubtful || info.Mode().Type() == os.ModeNamedPipe
	return info.Mode().IsRegular()
}

// addFile adds an entry with its content, and returns that.
func (s *sources) addFile(path string) string {
	if !s.addEntry(path) {
		return ""
	}
	content := safefile.Start(path, 0, gitconfig.MaxSize)
	s.doubtful = s.doubtful || len(content) == gitconfig.MaxSize
	fmt.Fprintln(s.digest, len(content))
	s.digest.Write(content)
	return string(content)
}

// from returns path as an absolute one. It is not cleaned, since .. after a link leads elsewhere.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}
