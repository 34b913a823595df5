package tui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/ui/tui/styled"
)

// submit acts on the editor's text. A leading space makes it plain words.
func (m *model) submit() tea.Cmd {
	typed := m.editor.Text()
	text := strings.TrimSpace(typed)
	word, rest := firstWord(typed)
	command := strings.HasPrefix(word, "/") && strings.Count(word, "/") == 1 // and not a path
	if m.starting != "" && !command {
		return nil // the text stays, to be sent in a moment
	}
	if plain := !command && text != "" && !strings.HasPrefix(word, "$") && m.page != asidePage; plain && m.misaddressed() {
		return nil
	}
	m.editor.Set("")
	m.notice, m.completion.dismissed = styled.Span{}, false
	if m.page == helpPage || m.page == monitorPage && !command {
		m.page = logPage
	}
	var act tea.Cmd
	switch {
	case command:
		act = m.command(word, rest, typed)
	case text == "":
		return m.submitNothing()
	case len(word) > 1 && word[0] == '$':
		act = m.begin(word[1:], rest, typed)
	case m.page == asidePage:
		act = m.ask(text)
	case !m.link.live():
		act = m.begin("", text, typed)
	case m.link.question() != nil:
		act = m.answer(text, typed)
	default:
		act = m.steer(text, typed)
	}
	if !m.recall.Add(typed) {
		return act
	}
	return tea.Batch(act, m.inOrder(func() error { return m.host.record(typed) }, func(err error) tea.Cmd {
		if err != nil && m.notice.Text == "" {
			return m.fail(fmt.Errorf("the line is not in the history: %w", err))
		}
		return nil
	}))
}

func firstWord(text string) (word, rest string) {
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}

// submitNothing wants a second press, since a stray enter must not answer or start anything.
func (m *model) submitNothing() tea.Cmd {
	switch q := m.link.question(); {
	case m.page != logPage, m.link.betweenTurns():
	case q != nil && m.link.option > 0 && m.link.option <= len(q.Options):
		// By number where that is plain, since an option may be shown masked.
		if number := strconv.Itoa(m.link.option); !slices.Contains(q.Options, number) {
			return m.answer(number, "")
		}
		return m.answer(q.Options[m.link.option-1], "")
	case q != nil && len(q.Options) == 0:
		return m.twice("enter again to answer with nothing", func() tea.Cmd { return m.answer("", "") })
	case m.link == nil && m.flowName() != chatFlow:
		return m.twice("enter again to start with no task", func() tea.Cmd { return m.begin("", "", "") })
	}
	return nil
}

func (m *model) steer(text, typed string) tea.Cmd {
	l, run, to := m.link, m.link.run, m.link.target()
	l.log.Follow()
	return m.inOrder(func() error { return run.Say(m.ctx, to, text) }, func(err error) tea.Cmd {
		if err != nil && l.live() && len(l.tabs()) > 1 {
			err = fmt.Errorf("%w. Words go to the agent in view, and shift+tab turns to the next", err)
		}
		return m.refuse(err, typed)
	})
}

func (m *model) answer(text, typed string) tea.Cmd {
	l, q := m.link, *m.link.question()
	l.answered, l.option = q.ID, 0
	l.log.Follow()
	run := l.run
	return m.inOrder(func() error { return run.Answer(m.ctx, q.ID, text) }, func(err error) tea.Cmd {
		if err != nil && l.answered == q.ID {
			l.answered = ""
		}
		return m.refuse(err, typed)
	})
}

// inOrder does work off the main loop, after all that was given to it before.
func (m *model) inOrder(work func() error, done func(error) tea.Cmd) tea.Cmd {
	before, finished := m.queue, make(chan struct{})
	m.queue = finished
	var err error
	go func() {
		defer close(finished)
		if before != nil {
			<-before
		}
		err = work()
	}()
	return func() tea.Msg {
		<-finished
		return then(func() tea.Cmd { return done(err) })
	}
}

// settle lets what was typed last arrive before the process ends.
func (m *model) settle() {
	if m.queue != nil {
		select {
		case <-m.queue:
		case <-time.After(3 * time.Second):
		}
	}
}

// twice acts on the second call within 3 s. The first only shows the hint.
func (m *model) twice(hint string, act func() tea.Cmd) tea.Cmd {
	if m.armed == hint {
		m.armed = ""
		return act()
	}
	m.armings++
	m.armed = hint
	arming := m.armings
	return m.later(3*time.Second, func() tea.Cmd {
		if m.armings == arming {
			m.armed = ""
		}
		return nil
	})
}
