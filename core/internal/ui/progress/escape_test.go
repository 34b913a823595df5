package progress

import "testing"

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
