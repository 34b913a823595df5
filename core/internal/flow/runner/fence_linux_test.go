package runner

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin/failure"
	contract "hmz.local/sdk/plugin/runner"
)

// shellRunner makes a home with these files, and returns a runner there that takes a flow for a shell script.
func shellRunner(t *testing.T, files map[string]string) (r *Runner, home string) {
	t.Helper()
	if !fence.Probe().Namespaces && os.Getenv("CI") != "true" {
		t.Skip("this machine has no user namespaces")
	}
	home = fence.Resolved(t.TempDir())
	t.Setenv("HOME", home)
	t.Setenv("HUMANIZE_HOME", "")
	t.Setenv("PYENV_ROOT", "")
	files["programs/hmz-runner-sh"] = "#!/bin/sh\n. \"$2\"\n"
	for name, content := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return &Runner{Manifest: contract.Manifest{Language: "shell"}, Path: filepath.Join(home, "programs/hmz-runner-sh")}, home
}

func describeSealed(ctx context.Context, r *Runner, workspace, flow string) (string, error) {
	p, err := Sealed(ctx, r, workspace, flow, "describe", flow)
	if err != nil {
		return "", err
	}
	output, _ := io.ReadAll(p) // Close returns the same error
	return string(output), p.Close()
}

func TestSealedRunnerSeesOnlyWhatItNeeds(t *testing.T) {
	const script = `
for name in $NAMES; do cat "$HOME/$name" 2>/dev/null; done
for dir in . "$HOME" "${2%/*}" /tmp; do touch "$dir/new" 2>/dev/null && echo "wrote:$dir"; done
touch "$TMPDIR/new" && echo scratch
echo "$WANTED$WANTED_TOKEN$OTHER" "$(pwd)" "$(ulimit -d)"`
	for flow, want := range map[string]string{
		"project/.hmz/flows/a/main.sh": "project/.hmz/flows/a/prompt.md project/.claude/agents/x.md project/.venv/lib/x .pyenv/versions/x",
		".hmz/flows/b.sh":              ".hmz/flows/sibling.sh project/.claude/agents/x.md project/.venv/lib/x .pyenv/versions/x",
		"project/c.sh":                 "project/sibling.sh project/.claude/agents/x.md project/.venv/lib/x .pyenv/versions/x",
		"d.sh":                         "sibling.sh project/.claude/agents/x.md project/.venv/lib/x .pyenv/versions/x",
	} {
		t.Run(flow, func(t *testing.T) {
			const names = "project/.hmz/flows/a/prompt.md .hmz/flows/sibling.sh project/sibling.sh sibling.sh project/.claude/agents/x.md project/.venv/lib/x " +
				".pyenv/versions/x project/.env project/source.go .ssh/id .hmz/secrets/key .codex/auth.json notes.txt"
			files := map[string]string{flow: script, "project/.venv/pyvenv.cfg": "", "project/.venv/bin/python": ""}
			for name := range strings.FieldsSeq(names) {
				files[name] = name + " "
			}
			r, home := shellRunner(t, files)
			r.Reads = []string{".claude/agents"}
			r.Variables = []string{"NAMES", "WANTED", "WANTED_TOKEN"}
			t.Setenv("PATH", home+"/project/.venv/bin:/usr/bin:/bin")
			for name, value := range map[string]string{"NAMES": names, "WANTED": "yes", "WANTED_TOKEN": "made-up-0123456789abcdef", "OTHER": "no"} {
				t.Setenv(name, value)
			}
			got, err := describeSealed(t.Context(), r, home+"/project", filepath.Join(home, flow))
			want += " scratch\nyes " + home + "/project 4194304\n"
			if err != nil || got != want {
				t.Errorf("got %q, %v\nwant %q", got, err, want)
			}
		})
	}
}

func TestSealedRunnerThatFailsIsNamed(t *testing.T) {
	r, home := shellRunner(t, map[string]string{"flows/crash.sh": "echo last words >&2; exit 3", "flows/spin.sh": "sleep 100", "project/file": ""})
	_, err := describeSealed(t.Context(), r, home+"/project", home+"/flows/crash.sh")
	if want := "the shell runner exited with status 3:\nlast words"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %q", err, want)
	}
	defer func(old time.Duration) { describeTime = old }(describeTime)
	describeTime = 50 * time.Millisecond
	if _, err := describeSealed(t.Context(), r, home+"/project", home+"/flows/spin.sh"); failure.KindOf(err) != failure.Timeout {
		t.Errorf("got %v, want a timeout", err)
	}
}
