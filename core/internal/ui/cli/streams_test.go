package cli

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
)

func TestCellsStayInTheirColumns(t *testing.T) {
	rows := table{{"A", "B", "C"}, {"one\ttwo\nthree\x1b[2J", "", "x"}, {"y", "z", ""}}
	if want := "A              B  C\none two three     x\ny              z\n"; rows.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &rows, want)
	}
}

func TestJSONForATerminalMeansTheSame(t *testing.T) {
	const text = "a\u009b2J\x7f\u202eé"
	var back string
	escaped := escapeControls(jsonText(text))
	if err := json.Unmarshal([]byte(escaped), &back); err != nil || back != text || strings.ContainsAny(escaped, "\u009b\x7f\u202e") {
		t.Errorf("%q reads as %q, %v", escaped, back, err)
	}
}

func TestAShellReadsAWordBack(t *testing.T) {
	for _, word := range []string{"", "rlar", "./my flow.star", "it's", "$HOME;*", "~x"} {
		got, err := exec.Command("sh", "-c", "printf %s "+shellWord(word)).Output()
		if string(got) != word || err != nil {
			t.Errorf("%q came back as %q, %v", word, got, err)
		}
	}
}
