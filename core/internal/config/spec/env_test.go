package spec

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestParseEnvs(t *testing.T) {
	got, err := ParseEnvs([]string{"a=local/srv/x,y,b=ssh@gpu/~/x", "c=ssh@[me@host:22]/x", "d=docker@box"})
	want := []Env{{"a", "local", "", "/srv/x,y"}, {"b", "ssh", "gpu", "/~/x"}, {"c", "ssh", "[me@host:22]", "/x"}, {"d", "docker", "box", ""}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for item, want := range map[string]string{
		"local/x": "no role", "r=": "no backend", "r=/srv/x": "local/srv/x", "r=./x": "local/./x", "r=lcoal/x": `"local"`,
		"r=local": "needs a folder", "r=local@/x": "write local/x", "r=docker@local/x": "write docker/x", "r=ssh/x": "needs a machine",
		"r=ssh@me@host/x": "in brackets", "r=ssh@[-oX]/x": "cannot name", "r=docker@[h]/x": "only ssh", "r=local/a\nb": "control",
		"r=local/a,r=local/b": "twice",
	} {
		if _, err := ParseEnvs([]string{item}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", item, err, want)
		}
	}
}

func TestEnvsRoundTrip(t *testing.T) {
	parts := rapid.SampledFrom([]string{"local", "ssh", "docker", "@", "/", "/", "[", "]", "~", ":", "x", " ", "é", "-"})
	rapid.Check(t, func(t *rapid.T) {
		head := rapid.SampledFrom(backends).Draw(t, "backend")
		env, err := ParseEnv("r", head+strings.Join(rapid.SliceOfN(parts, 0, 5).Draw(t, "rest"), ""))
		if err != nil {
			return
		}
		if again, err := ParseEnvs([]string{env.String()}); err != nil || !slices.Equal(again, []Env{env}) {
			t.Fatalf("%v came back as %v, %v", env, again, err)
		}
	})
}
