package explain

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
)

// Folders that many programs share. Advice names a folder in one of them, and never the whole.
var (
	sharedInHome = []string{
		".", ".cache", ".config", ".local", ".local/share", ".local/state", ".local/lib", "Library", "Library/Caches", "Library/Application Support",
	}
	sharedInSystem = []string{
		"/", "/etc", "/home", "/mnt", "/opt", "/run", "/srv", "/usr", "/usr/lib", "/usr/share", "/usr/local", "/usr/local/lib", "/usr/local/share",
		"/var", "/var/cache", "/var/lib", "/var/log", "/dev", "/proc", "/sys",
	}
)

const keysNote = "An agent that can read these keys can use them, or send them elsewhere."

// pathFinding explains a path at which a program lacked an access. isFolder
// says what the path is to be, if it does not exist.
func (j *judge) pathFinding(path string, need fence.Access, isFolder bool) Finding {
	rule := j.ruleFor(path)
	finding := Finding{Target: j.show(path), State: "is read-only", Rule: j.show(rule.Path), Why: rule.Why}
	if rule.Access == fence.Hidden {
		finding.State = "is hidden"
	}
	if strings.Contains(rule.Why, "original") {
		finding.Note = "The command works in a copy, and reached back into your checkout, so it would not have tested the copy. " +
			"Give the flow a command that sets up each copy, such as one that installs the project again: -p setup=COMMAND"
		return finding
	}
	guard := j.guardOf(path)
	open := path
	switch info, exists := j.stat(path); {
	case exists && isSocket(info):
		finding.State = "is a socket out of reach"
		finding.Note = "The program that listens there acts outside the fence for whoever reaches it."
	case isKeyStore(guard):
		finding.Rule = j.show(guard.Path)
		finding.Why = guard.Why
		finding.Note = keysNote
	case guard.Access == fence.Hidden:
		finding.Note = "hmz keeps it from agents and commands on purpose, so use another path."
		return finding
	case guard.Access == fence.Read && need == fence.Write:
		open = guard.Path
		finding.Note = "What is written there can later run outside the fence."
	case rule.Path == j.workdir:
		finding.Lift = Lift{Key: "local", Value: string(levelFor(need))}
		return finding
	default:
		open = j.folderFor(path, need)
	}
	finding.Lift = j.liftFor(open, need, isFolder || open != path)
	if finding.Lift == (Lift{}) || !j.lifts(finding.Lift, path, need) {
		finding.Lift = Lift{}
		finding.Note = "No narrow grant opens it, so point the program at the workdir or at $TMPDIR."
	}
	return finding
}

func levelFor(need fence.Access) grant.Level {
	if need == fence.Write {
		return grant.All
	}
	return grant.Read
}

func isKeyStore(rule fence.Rule) bool {
	return strings.HasPrefix(rule.Why, "a key store") || strings.HasPrefix(rule.Why, "the sign-in of")
}

// guardOf returns the hardening rule that covers a path, or the zero rule. The policy of a narrow grant leaves out
// hardening that its levels make needless, so this looks at the policy of the widest grant.
func (j *judge) guardOf(path string) fence.Rule {
	widest := j.Request
	widest.Grant.Local, widest.Grant.User, widest.Grant.System = grant.All, grant.All, grant.All
	policy, err := j.Resolve(widest)
	if err != nil {
		policy = j.policy
	}
	if rule := policy.RuleFor(path); rule.Hardening {
		return rule
	}
	return fence.Rule{}
}

// folderFor chooses what to open for a path. A tool that keeps its files in a
// folder of its own will want more of them, so it gets that whole folder.
func (j *judge) folderFor(path string, need fence.Access) string {
	own := path
	for own != "/" && !j.isShared(filepath.Dir(own)) {
		own = filepath.Dir(own)
	}
	if own == path {
		return path
	}
	inHome, isInHome := strings.CutPrefix(own, j.home+"/")
	isTools := isInHome && (strings.HasPrefix(inHome, ".") || strings.HasPrefix(inHome, "Library/"))
	if isTools && !fence.Within(j.workdir, own) {
		return own
	}
	info, exists := j.stat(path)
	if exists && (info.IsDir() || need == fence.Read) {
		return path
	}
	// A file is often replaced rather than written to, and that needs its folder.
	// A folder above the workdir holds the user's other projects.
	if folder := filepath.Dir(path); !fence.Within(j.workdir, folder) || folder == "/tmp" || folder == "/var/tmp" {
		return folder
	}
	return path
}

func (j *judge) isShared(dir string) bool {
	inHome, err := filepath.Rel(j.home, dir)
	return slices.Contains(sharedInSystem, dir) || err == nil && slices.Contains(sharedInHome, inHome)
}

// liftFor returns the exception that opens a path, or none if no exception would serve.
func (j *judge) liftFor(path string, need fence.Access, isFolder bool) Lift {
	// A grant cannot contain "*". That also rules out a path in which a secret has been masked.
	unfit := strings.Contains(path, "*") || strings.ContainsFunc(path, unicode.IsControl) || !utf8.ValidString(path)
	if unfit || j.isShared(path) {
		return Lift{}
	}
	lift := Lift{Key: string(need), Value: j.show(path)}
	if inWorkdir, found := strings.CutPrefix(path, j.workdir+"/"); found && !strings.ContainsAny(inWorkdir[:1], "~$") {
		lift.Value = inWorkdir // a relative path is right for every copy too
	}
	_, exists := j.stat(path)
	_, hasFolder := j.stat(filepath.Dir(path))
	switch {
	case exists, need == fence.Read:
	case isFolder:
		lift.Prepare = "mkdir -p " + shellWord(j.show(path))
	case strings.HasSuffix(path, ".lock"), strings.Contains(filepath.Base(path), "tmp"), strings.Contains(path, "XXX"):
		return Lift{} // the program has to make this file itself
	case hasFolder:
		lift.Prepare = "touch " + shellWord(j.show(path))
	default:
		lift.Prepare = "mkdir -p " + shellWord(j.show(filepath.Dir(path))) + " && touch " + shellWord(j.show(path))
	}
	return lift
}

// lifts reports whether adding a lift to the user's settings would really give the access.
func (j *judge) lifts(lift Lift, path string, need fence.Access) bool {
	request := j.Request
	request.Extra = widen(request.Extra, lift)
	policy, err := j.Resolve(request)
	if err != nil {
		return false
	}
	access := policy.RuleFor(path).Access
	return access == fence.Write || need == fence.Read && access != fence.Hidden
}

// show writes a path in the home with ~.
func (j *judge) show(path string) string {
	if j.home != "" && j.home != "/" && fence.Within(path, j.home) {
		return "~" + path[len(j.home):]
	}
	return path
}

// shellWord quotes a path for a shell, except for a leading ~/, which the shell must expand.
func shellWord(path string) string {
	if isPlain(path) {
		return path
	}
	rest, inHome := strings.CutPrefix(path, "~/")
	quoted := "'" + strings.ReplaceAll(rest, "'", `'\''`) + "'"
	if inHome {
		return "~/" + quoted
	}
	return quoted
}

// isPlain reports whether a path or a host needs no quotes, in a shell or in YAML.
func isPlain(word string) bool {
	rest := strings.TrimPrefix(word, "~/")
	isSpecial := func(r rune) bool { return !isWordCharacter(r) && !strings.ContainsRune("/.-", r) }
	return strings.Contains(word, "/") && !strings.HasPrefix(word, "-") && !strings.ContainsFunc(rest, isSpecial)
}
