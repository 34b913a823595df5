package journal

import (
	"encoding/json"
	"regexp"
	"strings"

	"hmz.local/core/internal/flow/effect"
)

// A Move says that the workspace was at From, and is now at To.
type Move struct {
	From, To string

	either *regexp.Regexp // matches one of the two paths in JSON
}

// NewMove takes two absolute paths.
func NewMove(from, to string) *Move {
	either := regexp.MustCompile(`(` + regexp.QuoteMeta(inJSON(from)) + `|` + regexp.QuoteMeta(inJSON(to)) + `)([^\w-]|$)`)
	either.Longest()
	return &Move{From: from, To: to, either: either}
}

func inJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}

// Path returns where a path is now. One outside the workspace is where it was.
func (m *Move) Path(path string) string {
	if rest, inside := strings.CutPrefix(path, m.From); inside && (rest == "" || rest[0] == '/') {
		return m.To + rest
	}
	return path
}

// digest returns the digest that e would have had before the move.
func (m *Move) digest(e effect.Effect) string {
	request := m.either.ReplaceAllStringFunc(string(requestOf(e)), func(match string) string {
		return inJSON(m.From) + m.either.FindStringSubmatch(match)[2]
	})
	return digestOf([]byte(request), e.Op())
}

// Follow makes the history fit a workspace that has moved. It rewrites the folders of derived environments, and the output of any
// command that printed just one path. A step then fits its record if only the workspace's path differs.
func (h *History) Follow(m *Move) {
	h.move = m
	for i, r := range h.steps {
		var result any
		if folder, ok := r.derived(); ok {
			folder.Workdir = effect.Bytes(m.Path(string(folder.Workdir)))
			folder.Root = effect.Bytes(m.Path(string(folder.Root)))
			result = folder
		} else if output, ok := r.printedPath(); ok {
			output.Stdout = effect.Bytes(m.Path(strings.TrimSuffix(string(output.Stdout), "\n")) + "\n")
			result = output
		} else {
			continue
		}
		h.steps[i].Result, _ = json.Marshal(result) // results are plain data
	}
}

// printedPath returns the result of a command that printed one line, with an absolute path.
func (r record) printedPath() (output effect.ExecResult, ok bool) {
	if !r.is(new(effect.Exec)) || json.Unmarshal(r.Result, &output) != nil {
		return output, false
	}
	text := string(output.Stdout)
	return output, strings.HasPrefix(text, "/") && strings.Index(text, "\n") == len(text)-1
}
