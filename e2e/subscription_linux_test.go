package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/e2e/internal/vendormock"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

// A subscriber is a user who has signed a real CLI in to the mock of its vendor.
type subscriber struct {
	*rig.Project
	t      *testing.T
	vendor *vendormock.Vendor
	cli    string
	mode   fenceMode
	home   string // the CLI's
	signIn string // its file
}

func newSubscriber(t *testing.T, cli string, mode fenceMode) *subscriber {
	t.Helper()
	sandbox.Program(t, cli)
	s := &subscriber{Project: rig.New(t), t: t, vendor: vendormock.Start(t), cli: cli, mode: mode}
	s.Env = append(s.Env, s.vendor.Env()...)
	s.home = filepath.Join(s.Home, "."+cli)
	if cli == "claude" {
		s.signIn = filepath.Join(s.home, ".credentials.json")
		s.vendor.SignInClaude(s.Home, "")
	} else {
		s.signIn = filepath.Join(s.home, "auth.json")
		s.vendor.SignInCodex(s.home)
	}
	return s
}

// put writes a file, with the folders that it needs.
func (s *subscriber) put(path, content string) {
	s.t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		s.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		s.t.Fatal(err)
	}
}

// exec runs one turn of the role "worker", which is declared as given.
func (s *subscriber) exec(role, prompt string) rig.Result {
	s.t.Helper()
	flow := filepath.Join(sandbox.TempDir(s.t), "once.star")
	s.put(flow, "def main(ctx):\n    return ctx.agents.worker.turn(ctx.task).text\n\nflow(main, agents = {\"worker\": "+role+"})\n")
	argv := slices.Concat(s.mode.denier, []string{filepath.Join(rig.Bin(), "hmz"), "exec", "--json", "-f", flow, "-a", s.cli, prompt})
	return s.Wait(s.Exec(argv[0], argv[1:]...))
}

// turn is exec for a run that must end well. It returns the answer.
func (s *subscriber) turn(role, prompt string) string {
	s.t.Helper()
	ran := s.exec(role, prompt)
	ended := endingOf(s.t, ran)
	if ran.Code != 0 {
		s.t.Fatalf("ended %+v\n%s", ended, noticesOf(ran))
	}
	answer, _ := ended.Value.(string)
	return answer
}

// A step is one use of a tool, and a text that its result must hold, if any.
type step struct {
	reply testmodel.Reply
	want  string
}

func shellStep(command, want string) step { return step{testmodel.Reply{Shell: command}, want} }

func toolStep(tool string, input any, want string) step {
	arguments, _ := json.Marshal(input) // strings
	return step{testmodel.Reply{Call: &testmodel.Call{Name: tool, Arguments: arguments}}, want}
}

// take has the agent take the steps in one turn, and checks the result of each.
func (s *subscriber) take(prompt string, steps ...step) {
	s.t.Helper()
	var mu sync.Mutex
	var results []string
	s.vendor.Model.SetScript(func(r testmodel.Request) testmodel.Reply {
		if len(r.Tools) == 0 { // such as a request for a title
			return testmodel.Reply{Text: "ok"}
		}
		mu.Lock()
		defer mu.Unlock()
		results = nil
		for _, message := range r.History {
			if message.Role == testmodel.ToolResult {
				results = append(results, message.Text)
			}
		}
		if len(results) < len(steps) {
			return steps[len(results)].reply
		}
		return testmodel.Reply{Text: "done"}
	})
	s.turn("agent()", prompt)
	mu.Lock()
	defer mu.Unlock()
	if len(results) != len(steps) {
		s.t.Fatalf("%d of %d steps have a result: %q", len(results), len(steps), results)
	}
	for i, step := range steps {
		if !strings.Contains(results[i], step.want) {
			s.t.Errorf("step %d gave %.2000q, which lacks %q", i, results[i], step.want)
		}
	}
}

// wantUnseen fails if a request for a model holds one of the texts.
func (s *subscriber) wantUnseen(texts ...string) {
	s.t.Helper()
	for _, request := range s.vendor.Requests() {
		if !strings.HasSuffix(request.Path, "/messages") && !strings.HasSuffix(request.Path, "/responses") {
			continue
		}
		for _, text := range texts {
			if at := strings.Index(string(request.Body), text); at >= 0 {
				s.t.Fatalf("the model has seen %q: …%s", text, request.Body[max(0, at-300):at+len(text)])
			}
		}
	}
}
