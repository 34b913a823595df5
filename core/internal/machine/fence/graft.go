package fence

import (
	"os"
	"path/filepath"
	"slices"

	"hmz.local/sdk/plugin/failure"
)

// A Graft shows a file or a folder at another path, over whatever is there.
type Graft struct {
	From string `json:"from"`
	At   string `json:"at"` // need not exist
}

// A View is a folder with the overlays at and below it, as a mount that is
// attached nowhere yet. A fence puts it at Path before all else.
type View struct {
	Path string
	FD   int `json:"-"`
}

// Moved returns where a path is seen once the grafts are in place.
func (p Policy) Moved(path string) string {
	for _, g := range p.Grafts {
		if Within(path, g.From) {
			return g.At + filepath.Clean(path)[len(g.From):]
		}
	}
	return path
}

// Source returns where a path that is seen in the fence lies outside it.
func (p Policy) Source(path string) string {
	for _, g := range slices.Backward(p.Grafts) {
		if Within(path, g.At) {
			path = g.From + filepath.Clean(path)[len(g.At):]
		}
	}
	return path
}

// With returns p with a graft. The rules of its source go along, and those of what it covers go.
func (p Policy) With(g Graft) (Policy, error) {
	g = Graft{Resolved(g.From), Resolved(g.At)}
	covered := func(what string) error {
		return failure.New(failure.Sandboxed, "the workdir %s would cover %s on the CLI's machine; work in a folder below it, or give the runtime affinity self", g.At, what)
	}
	if home := Resolved(os.Getenv("HOME")); filepath.IsAbs(home) && Within(home, g.At) {
		return p, covered("the home")
	} else if p.Scratch != "" && Within(p.Scratch, g.At) {
		return p, covered("the temporary files")
	}
	old, one := p.Rules, Policy{Grafts: []Graft{g}}
	p.Rules, p.Grafts = nil, append(p.Grafts[:len(p.Grafts):len(p.Grafts)], g)
	var moved []Rule
	for _, rule := range old {
		switch {
		case Within(rule.Path, g.From):
			rule.Path = one.Moved(rule.Path)
			moved = append(moved, rule)
			continue
		case Within(rule.Path, g.At) && rule.Path != g.At && rule.Access == Write:
			return p, covered(rule.Path)
		case Within(rule.Path, g.At) && (rule.Path != g.At || rule.Access != Read):
			continue
		}
		p.Rules = append(p.Rules, rule)
	}
	p.Rules = append(p.Rules, moved...) // last, so that they win over a rule for the covered path
	return p, nil
}
