package target

import (
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Setenv("HUMANIZE_RENDEZVOUS", "127.0.0.1")
	f.Setenv("HUMANIZE_RENDEZVOUS_PORT", "7")
	for _, text := range []string{"local:x", "ssh://a@b:1?F=c&D=e", "docker://c?user=1@unix:///s", "slurm://1?python=p", "tcp://h:1", "peer://", "peer://h:1", "x"} {
		f.Add(text)
	}
	const token = "a-made-up-ticket-of-some-length"
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, token) {
			return
		}
		to, err := Parse(text, Options{Token: token})
		if err == nil && (to.Dial == nil || strings.Contains(to.Name, token)) || err != nil && strings.Contains(err.Error(), token) {
			t.Errorf("got %+v, %v", to, err)
		}
	})
}
