package explain

import (
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/core/internal/machine/fence/safefile"
	"hmz.local/core/internal/machine/fence/toolhome"
	"hmz.local/core/internal/record/excerpt"
)

// mostFindings keeps a report short. Once the user has lifted these, the next run shows any others.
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

// A Lift is the change to a grant that would remove a finding. The zero value means that there is none.
type Lift struct {
	Key   string // read, write or hosts, which the settings take too; or a level of the grant
	Value string
	// Prepare is a shell command that makes the path, which has to exist.
	Prepare string
}

// A Fence is one process's fence, on this machine.
type Fence struct {
	Request layout.Request
	// Resolve works out the policy for a request, and changes nothing on the disk.
	Resolve  func(layout.Request) (fence.Policy, error)
	Features fence.Features
}

// A judge checks clues against a fence.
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
	// Explaining a clue means working out the fence's policy once or twice more, and most clues repeat an
	// earlier one. So only so many are explained.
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

// addFinding appends a finding, unless the list is full or an earlier finding has the same advice.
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

// lacked returns the access that a program lacked at path, if it was the fence that withheld it. found
// is false if the program would have failed outside the fence too.
func (j *judge) lacked(path string, clue PathClue) (need fence.Access, found bool) {
	rule := j.ruleFor(path)
	info, exists := j.stat(path)
	if exists && isSocket(info) {
		const abiOfSockets = 9
		held := j.Features.Namespaces || j.Features.Landlock >= abiOfSockets || j.Features.Seatbelt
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
		if clue.Writes && !exists { // a new file: the error means that its folder seemed to be missing
			return fence.Write, hidden && writable && nearest == filepath.Dir(path) && fence.Within(nearest, rule.Path) && j.isCovered(rule)
		}
		return needOf(clue), hidden && exists && j.isCovered(rule)
	case Denied:
		if hidden && !clue.Writes && (exists || !rule.Listable) { // reading a file that does not exist fails with another error
			return fence.Read, exists && j.permitted(path, unix.R_OK)
		}
		// With mounts, a write to a path that can be read fails as ReadOnly.
		return fence.Write, writable && (hidden || !j.Features.Namespaces && !isScript(j.policy.Source(path), info))
	default:
		return "", false
	}
}

// ruleFor returns the rule that decides a path. An empty layer hides the user's files on behalf of a level of the
// grant, as with /tmp under system = "none" and ~/.cache under user = "tools". For such a path, ruleFor blames that
// level.
func (j *judge) ruleFor(path string) fence.Rule {
	rule := j.policy.RuleFor(path)
	if nearest := j.nearest(path); rule.Empty && fence.Within(nearest, rule.Path) && !j.isShared(nearest) {
		return fence.Rule{Path: j.home, Access: fence.Hidden, Why: layout.ToolsWhy}
	}
	if rule.Access != fence.Layered || rule.Path != fence.Resolved("/tmp") || j.Request.Grant.System != grant.None {
		return rule
	}
	if _, exists := j.stat(path); exists {
		rule.Access = fence.Hidden
		rule.Why = j.policy.RuleFor("/").Why
	}
	return rule
}

func needOf(clue PathClue) fence.Access {
	if clue.Writes {
		return fence.Write
	}
	return fence.Read
}

// isCovered reports whether a mount covers a hidden path, so that its files seem not to exist.
func (j *judge) isCovered(rule fence.Rule) bool {
	return j.Features.Namespaces && rule.Path != "/"
}

// isScript reports whether a file is a script that lacks the right to be run,
// which is the likelier cause of "permission denied".
func isScript(path string, info fs.FileInfo) bool {
	if info == nil || !info.Mode().IsRegular() || info.Mode().Perm()&0o111 != 0 {
		return false
	}
	return string(safefile.Start(path, 0, 2)) == "#!"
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

const offline = `the grant has online = "none"`

// BlockedHost is the finding for a host:port that the fence's proxy does not pass.
func BlockedHost(address string) Finding {
	finding := Finding{Target: address, State: "is blocked", Why: offline}
	entry := address
	if host, port, err := net.SplitHostPort(address); err == nil && (port == "443" || port == "80") && !strings.Contains(host, ":") {
		entry = host
	}
	// The fenced process chose this name, so check it: "*.com" must not become advice.
	_, err := grant.Complete(grant.Grant{Online: grant.None, Hosts: []string{entry}})
	if err == nil && !strings.Contains(entry, "*") {
		finding.Lift = Lift{Key: "hosts", Value: entry}
	}
	return finding
}

func (j *judge) hostFindings(clues Clues) (findings []Finding) {
	if j.policy.Online {
		return nil
	}
	for _, address := range clues.Blocked {
		findings = addFinding(findings, BlockedHost(address))
	}
	for _, address := range clues.Unreached {
		if finding, found := j.unreachedHost(address, clues.Blocked); found {
			findings = addFinding(findings, finding)
		}
	}
	return findings
}

// unreachedHost explains a host or host:port that an offline program failed to reach.
func (j *judge) unreachedHost(address string, blocked []string) (finding Finding, found bool) {
	parsed := url.URL{Host: address}
	host := parsed.Hostname()
	if slices.ContainsFunc(blocked, func(other string) bool { return strings.HasPrefix(other, host+":") }) {
		return Finding{}, false
	}
	wholeNetwork := Finding{Target: address, State: "is out of reach", Why: offline, Lift: Lift{Key: "online", Value: string(grant.All)}}
	hasProxy := j.Features.Namespaces || j.Features.Seatbelt
	wholeNetwork.Note = "Without namespaces, a fence cannot open one host alone."
	if hasProxy {
		wholeNetwork.Note = "The program does not use the proxy in HTTPS_PROXY, so it needs the whole network."
	}
	if len(proxy.Forwards([]string{address})) == 0 {
		return wholeNetwork, strings.ContainsAny(host, ".:") || parsed.Port() == ""
	}
	// The fence has its own loopback. That is the cause only if a server does listen at this port on the
	// machine's loopback.
	_, forwarded := proxy.Match(j.policy.Hosts, address)
	if forwarded || !listensOn(parsed.Port()) {
		return Finding{}, false
	}
	if !hasProxy {
		return wholeNetwork, true
	}
	return BlockedHost(address), true
}

// listensOn reports whether the kernel lists a TCP server on a port. It makes no connection.
func listensOn(port string) bool {
	number, err := strconv.Atoi(port)
	if err != nil {
		return false
	}
	const localAddress, state, listening = 1, 3, "0A"
	suffix := fmt.Sprintf(":%04X", number)
	for _, name := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(name) // only Linux has these
		for row := range strings.Lines(string(table)) {
			columns := strings.Fields(row)
			if len(columns) > state && columns[state] == listening && strings.HasSuffix(columns[localAddress], suffix) {
				return true
			}
		}
	}
	return false
}

// signInPhrases are how package managers say that a registry wants a credential, in lower case.
var signInPhrases = []string{
	"e401", "e403", "eneedauth", "fetch_401", "fetch_403", "unauthorized", "403 forbidden", "401 error", "error 401", "status code: 401", "status code: 403", "got 401",
	"authentication required", "invalid authentication", "authentication credentials", "no token found", "user for ", "failed to replace env",
}

// readRefused returns the package managers that a command or its output names, if that tells of a registry's refusal.
func readRefused(output string, command []string) (tools []string) {
	lower := excerpt.Lower(output)
	if !containsAny(lower, signInPhrases) {
		return nil
	}
	// uv says "an index URL", and never its own name.
	lower = strings.ReplaceAll(lower, "an index url", "uv") + " " + excerpt.Lower(strings.Join(command, " "))
	for _, tool := range toolhome.Tools() {
		if _, _, found := findPhrase(lower, []string{tool}); found {
			tools = append(tools, tool)
		}
	}
	return tools
}

// registryFindings adds a finding for each settings file of these tools whose credentials the fence left out.
func (j *judge) registryFindings(tools []string, findings []Finding) []Finding {
	for _, file := range j.policy.Stripped {
		if !slices.ContainsFunc(strings.Fields(file.Tools), func(tool string) bool { return slices.Contains(tools, tool) }) {
			continue
		}
		findings = addFinding(findings, Finding{
			Target: j.show(file.Path), State: "has credentials that are left out", Why: "a registry's are withheld unless you name their file",
			Note: keysNote, Lift: j.liftFor(file.Path, fence.Read, false),
		})
	}
	return findings
}
