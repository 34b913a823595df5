package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/ui/tui/editor"
	"hmz.local/core/internal/ui/tui/history"
	"hmz.local/core/internal/ui/tui/itemlist"
	"hmz.local/core/internal/ui/tui/mention"
	"hmz.local/core/internal/ui/tui/menu"
	"hmz.local/core/internal/ui/tui/styled"
)

const maxChoices = 8

// A prompt is the editor at the foot of the screen, with its history and its completions.
type prompt struct {
	editor.Editor
	recall   history.Recall
	meantFor addressee // where a line would have gone when the user began to type

	listFlows func() []choice // slow, so it is called off the main loop
	flows     []choice        // nil until they are first needed
	files     fileChoices
	cursor    int  // the selected completion
	dismissed bool // the completions are hidden until the text changes
}

// A choice is one completion, with its description.
type choice struct{ word, about string }

// An addressee is where a plain line would go. The zero value stands for a new run.
type addressee struct {
	run      bool
	question string // the question's id; a chat's wait for the next message does not count as one
}

// readdress records where the line would go now. It returns a warning if the
// run has ended, or a question has come or gone, since the user began to type.
func (p *prompt) readdress(now addressee) (warning string) {
	meant := p.meantFor
	p.meantFor = now
	switch {
	case now == meant:
		return ""
	case !now.run:
		return "The run ended as you typed. Enter starts a new one on this text."
	case now.question != "":
		return "This question came as you typed. Enter answers it with this text."
	case meant.question != "":
		return "The question closed as you typed. Enter says this text to the agent."
	}
	return ""
}

// restore puts a line back in the editor, unless the user has begun another. It reports whether it did.
func (p *prompt) restore(line string) bool {
	if !p.Empty() {
		return false
	}
	p.Set(line)
	p.dismissed = true // otherwise the line's completions would hide why it came back
	return true
}

// climb moves the cursor up or down a row, and past the first or last row it steps through the history.
func (p *prompt) climb(by, width int) {
	if p.Climb(by, width) {
		return
	}
	if text, found := p.recall.Step(by, p.Text()); found {
		p.Set(text)
		p.dismissed = true // otherwise a recalled command's completions would take the arrow keys
	}
}

// edited must be called after the user changes the text. It resets the
// completions, and lists the files or the flows once one could be completed.
func (p *prompt) edited() tea.Cmd {
	p.cursor = 0
	p.dismissed = false
	return tea.Batch(p.files.refresh(p.Behind()), p.loadFlows())
}

func (p *prompt) loadFlows() tea.Cmd {
	text := p.Short()
	if p.flows != nil || !strings.HasPrefix(text, "$") && !strings.HasPrefix(text, "/flow") {
		return nil
	}
	p.flows = []choice{}
	list := func() ([]choice, error) { return p.listFlows(), nil }
	return background(list, func(flows []choice, _ error) tea.Cmd {
		p.flows = append([]choice{}, flows...)
		return nil
	})
}

// choices returns the completions of the text, an exact match first.
func (p *prompt) choices() (found []choice) {
	if p.dismissed {
		return nil
	}
	if query, _, found := p.mention(); found {
		return p.files.matching(query)
	}
	text := p.Short()
	if text == "" {
		return nil
	}
	offer := func(line, about string) {
		if line == text {
			found = slices.Insert(found, 0, choice{line, about})
		} else if strings.HasPrefix(line, text) {
			found = append(found, choice{line, about})
		}
	}
	prefix := "$"
	if strings.HasPrefix(text, "/flow ") {
		prefix = "/flow "
	}
	for _, flow := range p.flows {
		offer(prefix+flow.word, flow.about)
	}
	if strings.HasPrefix(text, "/settings ") {
		for _, page := range menu.SettingsPages() {
			offer("/settings "+page, "")
		}
	}
	for _, c := range commands() {
		offer(c.name, c.about)
	}
	return found
}

// mention returns the mention of a file that the cursor is at the end of. A shell would not understand one.
func (p *prompt) mention() (query, typed string, found bool) {
	query, typed, found = mention.Query(p.Behind())
	return query, typed, found && !p.StartsWith("!")
}

// completionKey handles a key while completions are shown, and reports whether it had a use for it.
func (p *prompt) completionKey(name string, submit func() tea.Cmd) (cmd tea.Cmd, used bool) {
	choices := p.choices()
	if len(choices) == 0 {
		return nil, false
	}
	_, typed, isMention := p.mention()
	switch line := choices[min(p.cursor, len(choices)-1)].word; {
	case name == "up":
		p.cursor = (p.cursor + len(choices) - 1) % len(choices)
	case name == "down":
		p.cursor = (p.cursor + 1) % len(choices)
	case name == "esc":
		p.dismissed = true
	case isMention && name == "enter" && line == typed:
		return submit(), true
	case isMention && (name == "tab" || name == "enter"):
		if !strings.HasSuffix(line, "/") {
			line += " "
		}
		p.Replace(typed, line)
		return p.edited(), true
	case name == "enter" && (line[0] == '/' || line == p.Short()):
		// Arguments are optional, so "/flow " is sent as it is unless the user has moved to a choice.
		if p.cursor > 0 || !strings.HasSuffix(p.Short(), " ") {
			p.Set(line)
		}
		return submit(), true
	case name == "tab", name == "enter":
		p.Set(line + " ")
		return p.edited(), true
	default:
		return nil, false
	}
	return nil, true
}

// choiceLines draws at most room completions, the selected one among them.
func (p *prompt) choiceLines(width, room int) (lines []string) {
	choices := p.choices()
	room = min(room, maxChoices)
	cursor := min(p.cursor, len(choices)-1)
	column := 0
	for _, c := range choices {
		column = max(column, min(styled.Width(c.word), width/2))
	}
	top := max(cursor-room+1, 0)
	for i := top; i < min(top+room, len(choices)); i++ {
		pointer, style := pointerAt(i == cursor)
		if choices[i].about == "" {
			lines = append(lines, pointer+style.Paint(itemlist.Shorten(choices[i].word, width-2)))
			continue
		}
		lines = append(lines, pointer+styled.Pad(style.Line(choices[i].word), column)+"  "+styled.Dim.Line(choices[i].about))
	}
	return lines
}

// maxFileChoices is how many matching files the user can move through.
const maxFileChoices = 50

// fileChoices completes the mentions of files.
type fileChoices struct {
	list    func() *mention.Index // slow, so it is called off the main loop
	index   *mention.Index        // nil until the first listing is done
	listing bool
	typing  bool // the cursor was in a mention after the last edit

	// Every frame asks for the matches, so those of the last query are kept.
	query   string
	matches []choice // nil if they are out of date
}

// refresh lists the files again as a mention begins, since agents change them. The old list serves meanwhile.
func (f *fileChoices) refresh(behindCursor string) tea.Cmd {
	was := f.typing
	_, _, f.typing = mention.Query(behindCursor)
	if !f.typing || was || f.listing {
		return nil
	}
	f.listing = true
	return background(func() (*mention.Index, error) { return f.list(), nil }, func(index *mention.Index, _ error) tea.Cmd {
		f.index = index
		f.listing = false
		f.matches = nil
		return nil
	})
}

func (f *fileChoices) matching(query string) []choice {
	if f.index != nil && (f.matches == nil || f.query != query) {
		f.query = query
		f.matches = []choice{}
		for _, name := range f.index.Match(query, maxFileChoices) {
			f.matches = append(f.matches, choice{word: mention.Word(name)})
		}
	}
	return f.matches
}

// pointerAt returns the margin and the style of a line in a list.
func pointerAt(selected bool) (string, styled.Style) {
	if selected {
		return accent.Paint("❯ "), accent
	}
	return "  ", styled.Plain
}
