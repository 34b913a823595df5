package e2e

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The journal is given another source than this release ships, as after an upgrade.
func TestAResumeRunsTheShippedSourceThatItsEpicKept(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write(".hmz/flows/caller.star", "flow(lambda ctx: call('ralph_loop', 'SAY<<again>>', params = {'pause': 0}), agents = {'agent': agent()})")
	for _, args := range [][]string{{"-f", "ralph_loop", "-p", "pause=0", "SAY<<again>>"}, {"-f", "caller"}} {
		p.Run(append([]string{"exec", "-a", "scripted", "-b", "output_tokens=100"}, args...)...)
		epics, _ := filepath.Glob(filepath.Join(p.Home, ".hmz/epics/*/*/resume.jsonl"))
		editJournal(t, epics[len(epics)-1], `"_loop.star":"`, `"_loop.star":"load(\"_earlier.star\", \"x\")\n`)
		if got := p.Run("exec", "--resume", "-b", "output_tokens=200"); got.Code != 2 || !strings.Contains(got.Stderr, "_earlier.star") {
			t.Fatalf("a kept file that cannot load gave %+v", got)
		}
		editJournal(t, epics[len(epics)-1], `"_loop.star":"`, `"_earlier.star":"x = 1","_loop.star":"`)
		for _, budget := range []string{"output_tokens=200", "output_tokens=300"} {
			if got := p.Run("exec", "--resume", "-b", budget); !strings.Contains(got.Stderr+got.Stdout, "again") {
				t.Fatalf("the resume made no turn: %+v", got)
			}
		}
		archive := strings.TrimSpace(p.Run("epic", "export").Stdout)
		if exported := p.Wait(p.Exec("tar", "-xzOf", archive)); !strings.Contains(exported.Stdout, "_earlier.star") {
			t.Errorf("the export of the third epic lacks the source that it ran")
		}
	}
}

// editJournal replaces a text in a journal, and gives its lines new checksums.
func editJournal(t *testing.T, path, old, replacement string) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Contains(text, []byte(old)) {
		t.Fatalf("%s has no %s", path, old)
	}
	var edited []byte
	var sum uint32
	for line := range bytes.Lines(bytes.ReplaceAll(text, []byte(old), []byte(replacement))) {
		body := line[:bytes.LastIndex(line, []byte(`,"sum":"`))]
		sum = crc32.Update(sum, crc32.IEEETable, body)
		edited = fmt.Appendf(edited, `%s,"sum":"%08x"}`+"\n", body, sum)
	}
	must(t, os.WriteFile(path, edited, 0o600))
}
