package explain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
)

// mostFindings keeps a report short. Lifting these brings the next ones to light.
const mostFindings = 5

// A Finding is one thing that the fence withheld.
type Finding struct {
	Target string // a path, with ~ for the home, or a host
	State  string // such as "is read-only"
	Rule   string // the path of the rule that decided it; "" for a host
	Why    string // that rule's reason
	Lift   Lift
	Note   string // sentences on the risk of the lift, or on what to do in its place
}

// A Lift is what opens the fence for a finding. The zero one is none.
type Lift struct {
	Key   string // read, write or hosts, which the settings take too; or a level of the grant
	Value string
	// Prepare is a shell command that makes the path, which has to exist.
	Prepare string
}

// A Fence is one process's fence, on this machine.
type Fence struct {
	Request layout.Request
	// Resolve lays out the fence of a request, and changes nothing.
	Resolve func(layout.Request) (fence.Policy, error)
	Means   fence.Means
}

// A judge holds clues against a fence.
type judge struct {
	Fence
	policy  fence.Policy
	workdir string // as the process saw it
	home    string
}

func newJudge(f Fence) (*judge, error) {
	policy, err := f.Resolve(f.Request)
	if err != nil {
		return nil, err
	}
	j := &judge{Fence: f, policy: policy, workdir: policy.Moved(fence.Resolved(f.Request.Workdir))}
	if home := os.Getenv("HOME"); filepath.IsAbs(home) {
		j.home = fence.Resolved(home)
	}
	return j, nil
}

// Judge returns the findings for those clues that the fence accounts for.
func Judge(f Fence, clues Clues) ([]Finding, error) {
	j, err := newJudge(f)
	if err != nil {
		return nil, err
	}
	findings := j.registryFindings(clues.Refused, j.hostFindings(clues))
	// Each clue that the fence accounts for costs a layout or two, and most repeat an earlier one.
	budget := 4 * mostFindings
	for _, clue := range clues.Paths {
		path, need, found := j.firstWithheld(clue)
		if !found {
			continue
		}
		findings = addFinding(findings, j.pathFinding(path, need, clue.Folder))
		budget--
		if budget == 0 {
			break
		}
	}
	return findings, nil
}

// addFinding passes over a finding that an earlier one's advice covers.
func addFinding(findings []Finding, finding Finding) []Finding {
	covers := func(earlier Finding) bool {
		return earlier.Lift == finding.Lift && earlier.Rule == finding.Rule && earlier.Note == finding.Note
	}
	if len(findings) == mostFindings || slices.ContainsFunc(findings, covers) {
		return findings
	}
	return append(findings, finding)
}

// firstWithheld returns the first of a clue's paths at which the fence would
// cause its symptom, with the access that the program lacked.
func (j *judge) firstWithheld(clue PathClue) (path string, need fence.Access, found bool) {
	for _, written := range clue.Paths {
		path = j.locate(written)
		need, found = j.lacked(path, clue)
		if found {
			return path, need, true
		}
	}
	return "", "", false
}

// lacked returns the access that a program lacked at path, if the fence is what
// withheld it. A program that would fail outside the fence too lacked none.
func (j *judge) lacked(path string, clue PathClue) (need fence.Access, found bool) {
	rule := j.ruleFor(path)
	info, exists := j.stat(path)
	if exists && isSocket(info) {
		const abiOfSockets = 9
		held := j.Means.Namespaces || j.Means.Landlock >= abiOfSockets || j.Means.Seatbelt
		return fence.Write, held && rule.Access != fence.Write && j.permitted(path, unix.W_OK)
	}
	if rule.Access != fence.Hidden && rule.Access != fence.Read {
		return "", false
	}
	hidden := rule.Access == fence.Hidden
	nearest := j.nearest(path)
	writable := j.permitted(nearest, unix.W_OK)
	switch clue.Symptom {
	case ReadOnly:
		return fence.Write, writable
	case Unmade:
		return fence.Write, writable && !exists
	case Busy:
		return fence.Write, exists && rule.Path == path
	case Missing:
		if clue.Writes && !exists { // it is the folder that seemed to be missing
			return fence.Write, hidden && writable && nearest == filepath.Dir(path) && fence.Within(nearest, rule.Path) && j.isCovered(rule)
		}
		return needOf(clue), hidden && exists && j.isCovered(rule)
	case Denied:
		if hidden && !clue.Writes && (exists || !rule.Listable) { // to read what is not there fails in another way
			return fence.Read, exists && j.permitted(path, unix.R_OK)
		}
		// With mounts, a write to a path that can be read fails as ReadOnly.
		return fence.Write, writable && (hidden || !j.Means.Namespaces && !isScript(j.policy.Source(path), info))
	default:
		return "", false
	}
}

// ruleFor returns the rule that decides a path. Under system = "none", /tmp is an
// empty layer, and it is that level which hides what the user has there. So it is with ~/.cache under user = "tools".
func (j *judge) ruleFor(path string) fence.Rule {
	rule := j.policy.RuleFor(path)
	if nearest := j.nearest(path); rule.Empty && fence.Within(nearest, rule.Path) && !j.isShared(nearest) {
		return fence.Rule{Path: j.home, Access: fence.Hidden, Why: layout.ToolsWhy}
	}
	if rule.Access != fence.Layered || rule.Path != fence.Resolved("/tmp") || j.Request.Grant.System != grant.None {
		return rule
	}
	if _, exists := j.stat(path); exists {
		rule.Access, rule.Why = fence.Hidden, j.policy.RuleFor("/").Why
	}
	return rule
}

func needOf(clue PathClue) fence.Access {
	if clue.Writes {
		return fence.Write
	}
	return fence.Read
}

// isCovered reports whether a mount holds a hidden rule, so that its files seem not to exist.
func (j *judge) isCovered(rule fence.Rule) bool {
	return j.Means.Namespaces && rule.Path != "/"
}

// isScript reports whether a file is a script that lacks the right to be run,
// which is the likelier cause of "permission denied".
func isScript(path string, info fs.FileInfo) bool {
	if info == nil || !info.Mode().IsRegular() || info.Mode().Perm()&0o111 != 0 {
		return false
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len("#!"))
	_, _ = file.Read(start) // a shorter file is no script
	return string(start) == "#!"
}

// locate turns a path as a program wrote it into one that the policy can decide.
func (j *judge) locate(written string) string {
	path := written
	if rest, inHome := strings.CutPrefix(written, "~/"); inHome && j.home != "" {
		path = filepath.Join(j.home, rest)
	} else if !filepath.IsAbs(written) {
		path = filepath.Join(j.workdir, written)
	}
	return j.policy.Moved(fence.Resolved(j.policy.Source(filepath.Clean(path))))
}

func (j *judge) stat(path string) (info fs.FileInfo, exists bool) {
	info, err := os.Stat(j.policy.Source(path))
	return info, err == nil
}

// nearest returns path if it exists outside the fence, or else the nearest folder above it that does.
func (j *judge) nearest(path string) string {
	for path != "/" {
		if _, exists := j.stat(path); exists {
			break
		}
		path = filepath.Dir(path)
	}
	return path
}

// permitted reports whether the user has an access to path outside the fence.
func (j *judge) permitted(path string, mode uint32) bool {
	return unix.Access(j.policy.Source(path), mode) == nil
}

func isSocket(info fs.FileInfo) bool { return info.Mode().Type() == fs.ModeSocket }
