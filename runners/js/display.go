package main

import (
	"strings"

	"hmz.local/sdk/plugin/runner"
)

// In one step, so many lines are printed singly. The others are printed as one text, of at most so many bytes.
const (
	maxSingleLines = 100
	maxHeldBytes   = 1 << 20
)

// A display shows what a script says of its progress.
type display struct {
	call    *runner.Call
	printed int
	held    strings.Builder
}

func (d *display) line(text string) {
	d.printed++
	switch {
	case d.printed <= maxSingleLines:
		d.print(text)
	case d.held.Len() < maxHeldBytes:
		d.held.WriteString(text + "\n")
	}
}

// flush ends a step.
func (d *display) flush() {
	if d.held.Len() > 0 {
		d.print(strings.TrimSuffix(d.held.String(), "\n"))
	}
	d.held.Reset()
	d.printed = 0
}

func (d *display) print(text string) {
	if len(text) >= maxHeldBytes {
		text = strings.ToValidUTF8(text[:maxHeldBytes-1], "") + "… (the rest is left out)"
	}
	d.call.Request(runner.Method{Name: "print", Args: []any{text}}, nil)
}

// shorten returns the start of a text, on one line.
func shorten(text string, length int) string {
	text = strings.TrimSpace(text)
	if len(text) > length {
		text = strings.ToValidUTF8(text[:length], "") + "…"
	}
	return strings.Join(strings.Fields(text), " ")
}
