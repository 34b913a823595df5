package progress

import (
	"testing"

	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

func TestEscaped(t *testing.T) {
	for line, want := range map[string]string{
		"+\tcafé \xff\f\r\n":   "+\tcafé \xff\f\r\n",
		"\x1b]0;title\a\n":     `\x1b]0;title\a` + "\n",
		"seen\rhidden\r\n":     `seen\rhidden` + "\r\n",
		"\u009b2J \u202eabc\r": `\u009b2J \u202eabc\r`,
	} {
		if got := Escaped(line); got != want {
			t.Errorf("Escaped(%q) = %q, want %q", line, got, want)
		}
	}
}

func TestAlert(t *testing.T) {
	for want, e := range map[string]event.Event{
		"\x1b]9;hmz: actor asks: a b\x1b\\\a": {Kind: event.Asks, Question: "q1", Agent: "actor", Text: "a\a\x1b\u009c\nb\x1b]0;title\a"},
		"\x1b]9;hmz: done\x1b\\\a":            {Kind: event.Ended, Ending: &event.Ending{How: event.HowDone}},
		"\x1b]9;hmz: waiting\x1b\\\a":         {Kind: event.Notice, Failure: failure.Throttled, Text: "waiting"},
		"":                                    {Kind: event.Asks, Text: "nobody is waited for"},
	} {
		if got := Alert(e); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
