package trace

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"hmz.local/core/internal/record/epic"
)

// The records of a run that was killed in a turn, after a wait for room, a limit and a question.
const (
	killedEvents = `{"at":101,"kind":"begins","agent":"a","cli":"gone","step":1,"text":"work"}
{"at":102,"kind":"notice","agent":"a","cli":"gone","step":1,"text":"resting","failure":"throttled","seconds":3}
{"at":106,"kind":"subagent","agent":"a","cli":"gone","session":"s","step":1,"text":"scout look","whose":"x"}
{"at":107,"kind":"tool","agent":"a","cli":"gone","session":"s","step":1,"text":"Bash ls","whose":"x"}
{"at":107,"kind":"to
{"at":108,"kind":"asks","agent":"a","cli":"gone","session":"s","step":1,"text":"which?","question":"q1"}
{"at":110,"kind":"note","text":"last"}
`
	killedSteps = `{"at":98,"id":"room#1","op":"room","about":"full"}
{"at":99,"id":"room#1","ended":true}
{"at":100.5,"id":"0.1#1","op":"turn","about":"a","via":"race"}
{"at":101,"id":"0.1#1","step":1}
{"at":102,"id":"0.2#1","op":"ask","about":"go on?","via":"race"}
{"at":104,"id":"0.2#1","ended":true}
{"at":1`
	killedProfile = `{"event":"ran","pid":7,"name":"make","began":102.5,"seen":103}
{"event":"ran","pid":8,"name":"cc","began":103.5,"seen":104.25}
{"event":"left","pid":8,"name":"cc","began":103.5,"seen":104.25,"ended":106,"threads":[[8,104,106,1],[9,105,106,0.5]]}
{"event":"novel"}
`
)

type written struct {
	TraceEvents []slice
	OtherData   map[string]string
}

func traceOf(t *testing.T, events, steps, profile string, sessions ...epic.Opened) (trace written) {
	t.Helper()
	summary := epic.Summary{Dir: t.TempDir(), BeganAt: time.Unix(100, 0), State: epic.Unfinished, Sessions: sessions}
	summary.Began.Flow, summary.Began.Workspace = "f", summary.Dir
	for name, text := range map[string]string{"events.jsonl": events, epic.StepsFile: steps, epic.ProfileFile: profile} {
		if err := os.WriteFile(filepath.Join(summary.Dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var out bytes.Buffer
	if err := Write(t.Context(), summary, &out); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(out.Bytes(), &trace); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	return trace
}

func TestKilledRunWithNoAdapter(t *testing.T) {
	for _, name := range []string{"HOME", "TMPDIR", "PATH"} {
		t.Setenv(name, t.TempDir())
	}
	trace := traceOf(t, killedEvents, killedSteps, killedProfile, epic.Opened{Role: "a", CLI: "gone", Session: "s", Where: "sessions/gone"})
	var got []string
	for _, s := range trace.TraceEvents {
		if s.Phase != "M" {
			line := fmt.Sprintf("%d/%d %s %s %d+%d", s.PID, s.TID, s.Cat, s.Name, s.Start/1e6, s.Dur/1e6)
			got = append(got, line+map[bool]string{true: "…"}[s.Args.Unfinished])
		}
	}
	want := []string{
		"1/100 flow f 98+12…", "1/100 wait room full 98+1", "1/100 event last 110+0",
		"1/200 branch race 0.1 100+9", "1/200 step turn a 100+9…",
		"1/300 branch race 0.2 102+2", "1/300 wait ask go on? 102+2",
		"2/100 session gone:s 101+9", "2/100 turn work 101+9…", "2/100 wait resting 102+3", "2/100 tool scout 106+0", "2/100 wait ask: which? 108+2…",
		"2/200 session scout 106+1", "2/200 tool Bash 107+0", "2/100 spawn spawn 106+0", "2/200 spawn spawn 106+0",
		"3/100 process make 103+7…", "4/100 process cc 104+2", "4/200 process thread 9 105+1",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	if other := trace.OtherData; other["skipped"] != "3" || !strings.HasPrefix(other["from_events"], "gone: no adapter") {
		t.Errorf("otherData is %v", other)
	}
}

func TestSlicesOfATrackNest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var p process
		var all []*slice
		bar := rapid.Custom(func(t *rapid.T) *slice {
			cat := rapid.SampledFrom([]string{catTurn, catTool}).Draw(t, "cat")
			return &slice{Cat: cat, Start: rapid.Int64Range(0, 30).Draw(t, "start"), Dur: rapid.Int64Range(1, 10).Draw(t, "dur")}
		})
		for _, bars := range rapid.SliceOf(rapid.SliceOfN(bar, 1, 20)).Draw(t, "timelines") {
			s := &timeline{whole: &slice{Cat: catSession, Start: bars[0].Start, Dur: 1}}
			for _, b := range bars {
				s.add(b)
			}
			p.timelines, all = append(p.timelines, s), append(append(all, s.whole), bars...)
		}
		p.layOut(1)
		for _, a := range all {
			for _, b := range all {
				if a.PID != 1 || a.track == b.track && a.Start < b.Start && b.Start < a.end() && a.end() < b.end() {
					t.Fatalf("%+v overlaps %+v", a, b)
				}
			}
		}
	})
}

func FuzzRecords(f *testing.F) {
	f.Add(killedEvents, killedSteps, killedProfile)
	f.Add("", "", "")
	f.Fuzz(func(t *testing.T, events, steps, profile string) {
		for _, s := range traceOf(t, events, steps, profile).TraceEvents {
			if s.Phase == "X" && (s.Dur < 1 || s.TID < lanesPerRow) {
				t.Errorf("%+v has no length or no track", s)
			}
		}
	})
}
