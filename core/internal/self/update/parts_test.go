package update

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func forgeOf(version string) string { return "#!/bin/sh\necho hmz-forge " + version + "\n" }

func TestAnUpdateBringsHmzForge(t *testing.T) {
	release := files{"bin/hmz": hmzOf("1.1.0"), "bin/hmz-forge": forgeOf("1.1.0"), "bin/hmz-plugin-a": adapterOf("0.2.0")}
	for _, have := range []files{nil, {"bin/hmz-forge": forgeOf("1.0.0")}} {
		here := installed(t, have)
		_, err := here.from(t, publish(t, "1.1.0", release.packed(t)).url)
		must(t, err)
		info, err := os.Stat(filepath.Join(here.dir(), "hmz-forge"))
		must(t, err)
		if got := here.files(t); !maps.Equal(got, release) || info.Mode().Perm() != 0o750 {
			t.Errorf("with %q: got %q, and the mode %v", have, got, info.Mode())
		}
	}

	here := installed(t, nil)
	before := here.files(t)
	release["bin/hmz-forge"] = "not a program"
	_, err := here.from(t, publish(t, "1.1.0", release.packed(t)).url)
	if err == nil || !strings.Contains(err.Error(), "hmz-forge does not work here") || !maps.Equal(here.files(t), before) {
		t.Errorf("a broken hmz-forge gave %v, and left %q", err, here.files(t))
	}
}

func TestRunnersComeWithAnUpdate(t *testing.T) {
	here := installed(t, files{"bin/hmz-runner-old": adapterOf("0.1.0"), "bin/hmz-runner-newer": adapterOf("3.0.0")})
	offered := files{"bin/hmz": hmzOf("1.1.0"), "bin/hmz-runner-old": adapterOf("0.2.0"), "bin/hmz-runner-added": adapterOf("0.2.0")}
	want := here.files(t)
	maps.Copy(want, offered)
	offered["bin/hmz-runner-newer"] = adapterOf("0.2.0")
	release, err := Feed(publish(t, "1.1.0", offered.packed(t)).url).Latest(t.Context())
	must(t, err)
	result, err := here.Install(t.Context(), release)
	if got := here.files(t); err != nil || len(result.Runners) != 2 || !maps.Equal(got, want) {
		t.Errorf("got %+v, %v and %q", result, err, got)
	}
}

func TestAnInstallThatLacksAPartIsCompleted(t *testing.T) {
	here := installed(t, nil)
	want := here.files(t)
	want["bin/hmz-forge"] = forgeOf("1.0.0")
	want["bin/hmz-runner-js"] = adapterOf("0.1.0")
	archive := files{"bin/hmz": "unused", "bin/hmz-runner-js": adapterOf("0.1.0"), "bin/hmz-forge": forgeOf("1.0.0"), "bin/hmz-plugin-a": "unused"}.packed(t)
	release, err := Feed(publish(t, "1.0.0", archive).url).Latest(t.Context())
	must(t, err)
	for _, wantAdded := range []int{2, 0} {
		added, err := here.Complete(t.Context(), release)
		if got := here.files(t); err != nil || len(added) != wantAdded || !maps.Equal(got, want) {
			t.Errorf("got %v, %v and %q", added, err, got)
		}
	}
}

func TestAFailedSwapTakesANewFileAway(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("staged", nil, 0o600))
	err := swap([]change{{"staged", "added"}, {"absent", "hmz"}})
	if _, gone := os.Stat("added"); err == nil || gone == nil {
		t.Errorf("the swap gave %v, and looking for the new file %v", err, gone)
	}
}
