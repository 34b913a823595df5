package explain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/settings"
)

// A Report is all that hmz has to say about the fence of one failed process.
type Report struct {
	Findings []Finding
	// Grant and Extra are the role's grant and the user's exceptions. A line of advice repeats their
	// entries, so that the user can paste it in their place.
	Grant, Extra grant.Grant
	Machine      string // where the paths are; "" is this machine

	Nameless bool // as in [Clues]

	Unset []string // the names of withheld variables
	Flag  string   // the option that passes a variable, to which its name is appended
}

const nameless = `The fence may be the cause: it keeps most paths outside the workdir read-only, and this error does not say which one it met.
Once you know the path, put this in %s:
  fence: {write: [PATH]}
See docs/guides/fence-in-the-way.md.`

// String words the report. It is "" if the fence is not the cause.
func (r Report) String() string {
	if len(r.Findings)+len(r.Unset) == 0 {
		if r.Nameless {
			return fmt.Sprintf(nameless, settings.Path())
		}
		return ""
	}
	lines := []string{"The fence withheld something that this error names:"}
	for _, finding := range r.Findings {
		lines = append(lines, "- "+finding.String())
	}
	for _, name := range r.Unset {
		lines = append(lines, fmt.Sprintf("- %s is set for hmz, but not passed on unless it is named. To pass it, run hmz with: %s%[1]s", name, r.Flag))
	}
	if advice := r.Advice(); advice != "" {
		lines = append(lines, advice)
	}
	return strings.Join(lines, "\n")
}

// String gives the rule, and any note.
func (f Finding) String() string {
	text := fmt.Sprintf("%s %s, because %s.", f.Target, f.State, f.Why)
	if f.Rule != "" {
		text = fmt.Sprintf("%s %s, by the rule for %s: %s.", f.Target, f.State, f.Rule, f.Why)
	}
	return strings.TrimSpace(text + " " + f.Note)
}

// Advice gives the lines that lift the findings, each indented under a sentence
// that says where it goes. It is "" if nothing lifts them.
func (r Report) Advice() string {
	var commands []string
	extra, own := r.Extra, r.Grant
	for _, finding := range r.Findings {
		if finding.Lift.Prepare != "" {
			commands = addOnce(commands, finding.Lift.Prepare)
		}
		extra = widen(extra, finding.Lift)
		own = raise(widen(own, finding.Lift), finding.Lift)
	}
	var lines []string
	if len(commands) > 0 {
		where := ""
		if r.Machine != "" {
			where = " on " + r.Machine
		}
		lines = append(lines, "A path to write has to exist, so first run this"+where+":", "  "+strings.Join(commands, " && "))
	}
	inGrant := "To lift it, set this in the flow's grant:"
	if line := settingsLine(extra); line != settingsLine(r.Extra) {
		place := settings.Path()
		if len(r.Extra.Read)+len(r.Extra.Write)+len(r.Extra.Hosts) > 0 {
			place += ", in place of its fence entry"
		}
		lines = append(lines, "To lift it for every flow, put this in "+place+":", "  "+line)
		if len(changedLevels(r.Grant, own)) == 0 {
			inGrant = "Or set this in the flow's grant:"
		}
	}
	if keywords := slices.Concat(changedLevels(r.Grant, own), changedLists(r.Grant, own)); len(keywords) > 0 {
		lines = append(lines, inGrant, "  "+strings.Join(keywords, ", "))
	}
	return strings.Join(lines, "\n")
}

// widen returns g with a lift's path or host among its exceptions.
func widen(g grant.Grant, lift Lift) grant.Grant {
	switch lift.Key {
	case "read":
		if !slices.Contains(g.Write, lift.Value) {
			g.Read = addOnce(slices.Clone(g.Read), lift.Value)
		}
	case "write":
		// No path may be in both lists.
		g.Read = slices.DeleteFunc(slices.Clone(g.Read), func(path string) bool { return strings.TrimSuffix(path, "/") == lift.Value })
		g.Write = addOnce(slices.Clone(g.Write), lift.Value)
	case "hosts":
		g.Hosts = addOnce(slices.Clone(g.Hosts), lift.Value)
	}
	return g
}

// raise returns g with a lift's level.
func raise(g grant.Grant, lift Lift) grant.Grant {
	switch {
	case lift.Key == "local" && g.Local != grant.All:
		g.Local = grant.Level(lift.Value)
	case lift.Key == "online":
		g.Online = grant.Level(lift.Value)
	}
	if g.Online == grant.All { // a grant that opens every host may not list any
		g.Hosts = nil
	}
	return g
}

type list struct {
	key   string
	items []string
}

func listsOf(g grant.Grant) []list {
	return []list{{"read", g.Read}, {"write", g.Write}, {"hosts", g.Hosts}}
}

// settingsLine writes the user's exceptions as one line of settings.yaml.
func settingsLine(extra grant.Grant) string {
	var entries []string
	for _, l := range listsOf(extra) {
		if len(l.items) > 0 {
			entries = append(entries, l.key+": "+bracketed(l.items, yamlWord))
		}
	}
	return "fence: {" + strings.Join(entries, ", ") + "}"
}

func yamlWord(word string) string {
	if isPlain(word) {
		return word
	}
	return strconv.Quote(word)
}

func changedLevels(before, after grant.Grant) (keywords []string) {
	if before.Local != after.Local {
		keywords = append(keywords, fmt.Sprintf("local = %q", after.Local))
	}
	if before.Online != after.Online {
		keywords = append(keywords, fmt.Sprintf("online = %q", after.Online))
	}
	return keywords
}

func changedLists(before, after grant.Grant) (keywords []string) {
	old := listsOf(before)
	for i, l := range listsOf(after) {
		if !slices.Equal(l.items, old[i].items) {
			keywords = append(keywords, l.key+" = "+bracketed(l.items, strconv.Quote))
		}
	}
	return keywords
}

func bracketed(items []string, quote func(string) string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = quote(item)
	}
	return "[" + strings.Join(words, ", ") + "]"
}
