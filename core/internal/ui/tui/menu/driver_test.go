package menu_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"hmz.local/core/internal/ui/cli"
	"hmz.local/core/internal/ui/tui/menu"
)

// TestMain lets the test binary stand in for hmz, which the menus start again.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		if log, err := os.OpenFile(filepath.Join(os.Getenv("HOME"), "argv"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
			fmt.Fprintln(log, os.Args[1:])
		}
		os.Exit(cli.Main(context.Background(), os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Getenv: os.Getenv}))
	}
	os.Exit(m.Run())
}

// A user works a screen, and checks every frame that it comes to.
type user struct {
	t      *testing.T
	screen *menu.Menu
	last   tea.Msg // what the screen ended with
}

func open(t *testing.T, screen *menu.Menu) *user {
	t.Helper()
	u := &user{t: t, screen: screen}
	u.send(tea.WindowSizeMsg{Width: 160, Height: 50})
	u.run(screen.Init())
	u.inspect()
	return u
}

func (u *user) send(msg tea.Msg) {
	u.run(u.screen.Update(msg))
}

func (u *user) run(cmd tea.Cmd) {
	if cmd == nil {
		return
	}
	switch msg := cmd().(type) {
	case tea.BatchMsg:
		for _, cmd := range msg {
			u.run(cmd)
		}
	case menu.Closed, menu.Chosen, menu.Attach, menu.Resume:
		u.last = msg
	default:
		if strings.HasPrefix(fmt.Sprintf("%T", msg), "tea.") { // only a program can hand the terminal over
			r := &relay{first: msg}
			if _, err := tea.NewProgram(r, tea.WithInput(strings.NewReader("")), tea.WithOutput(io.Discard), tea.WithoutSignals()).Run(); err != nil {
				u.t.Fatal(err)
			}
			msg = r.reply
		}
		u.send(msg)
	}
}

type relay struct{ first, reply tea.Msg }

func (r *relay) Init() tea.Cmd  { return func() tea.Msg { return r.first } }
func (r *relay) View() tea.View { return tea.View{} }
func (r *relay) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if strings.HasPrefix(fmt.Sprintf("%T", msg), "menu.") {
		r.reply = msg
		return r, tea.Quit
	}
	return r, nil
}

var named = map[string]rune{
	"enter": tea.KeyEnter, "esc": tea.KeyEscape, "up": tea.KeyUp, "down": tea.KeyDown, "tab": tea.KeyTab, "left": tea.KeyLeft,
	"home": tea.KeyHome, "end": tea.KeyEnd, "delete": tea.KeyDelete, "backspace": tea.KeyBackspace,
}

// keys presses each word that names a key, and types the others.
func (u *user) keys(words ...string) *user {
	u.t.Helper()
	for _, word := range words {
		if code, ok := named[word]; ok {
			u.send(tea.KeyPressMsg{Code: code})
		} else if letter, ok := strings.CutPrefix(word, "ctrl+"); ok {
			u.send(tea.KeyPressMsg{Code: rune(letter[0]), Mod: tea.ModCtrl})
		} else {
			for _, r := range word {
				u.send(tea.KeyPressMsg{Code: r, Text: string(r)})
			}
		}
		u.inspect()
	}
	return u
}

func (u *user) paste(text string) *user {
	u.t.Helper()
	u.send(tea.PasteMsg{Content: text})
	u.inspect()
	return u
}

// at moves the cursor to the row that starts with label.
func (u *user) at(label string) *user {
	u.t.Helper()
	u.keys("home")
	for range 50 {
		if strings.Contains(u.text(), "\n › "+label) {
			return u
		}
		u.keys("down")
	}
	u.t.Fatalf("no row %q:\n%s", label, u.text())
	return u
}

func (u *user) choose(labels ...string) *user {
	u.t.Helper()
	for _, label := range labels {
		u.at(label).keys("enter")
	}
	return u
}

func (u *user) text() string { return ansi.Strip(u.screen.View()) }

func (u *user) sees(texts ...string) *user {
	u.t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(u.text()), " "), text) {
			u.t.Fatalf("no %q in:\n%s", text, u.text())
		}
	}
	return u
}

func (u *user) misses(text string) *user {
	u.t.Helper()
	if strings.Contains(u.text(), text) {
		u.t.Fatalf("%q is in:\n%s", text, u.text())
	}
	return u
}

// inspect holds the frame to its size, and to no sequence but the menus' own styles.
// It ends at a size with the pane below the list, where wrapped text reads on unbroken.
func (u *user) inspect() {
	u.t.Helper()
	for _, size := range [][2]int{{1, 1}, {20, 5}, {60, 20}, {80, 24}, {160, 50}, {110, 50}} {
		u.send(tea.WindowSizeMsg{Width: size[0], Height: size[1]})
		lines := strings.Split(u.screen.View(), "\n")
		if len(lines) != size[1] {
			u.t.Fatalf("%d lines at %v", len(lines), size)
		}
		for _, line := range lines {
			bare := strings.ReplaceAll(line, "\x1b[", "")
			foreign := strings.Contains(line, "\x1b[2J") || strings.Contains(line, "\x1b[45m") || strings.ContainsRune(line, '\u202e')
			if ansi.StringWidth(line) > size[0] || foreign || strings.ContainsFunc(bare, unicode.IsControl) {
				u.t.Fatalf("at %v: %q", size, line)
			}
		}
	}
}
