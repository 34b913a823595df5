package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hmz.local/e2e/internal/rig"
)

// A forgeAsker asks the real hmz-forge, as hmz does.
type forgeAsker struct {
	t                      *testing.T
	kind, url, repo, token string
}

// A forgeThing has the fields of every result of hmz-forge.
type forgeThing struct {
	ID, Name, URL, User, Title, Body, State string
	Head, Branch, Base, Verdict, Path       string
	Summary                                 string
	DefaultBranch                           string `json:"default_branch"`
	Number, Line                            int
	Open, Draft                             bool
	At                                      time.Time
	EditedAt                                time.Time `json:"edited_at"`
	Author, By                              forgePerson
	Labels, Comments, Checks, Reviews       []forgeThing
}

type forgePerson struct {
	Name    string
	Trusted bool
}

// String puts a + after the name of a person who may write.
func (p forgePerson) String() string {
	if p.Trusted {
		return p.Name + "+"
	}
	return p.Name
}

type forgeArgs = map[string]any

func (a forgeAsker) request(method string, args forgeArgs) forgeArgs {
	request := forgeArgs{"version": 1, "method": method, "server": forgeArgs{"kind": a.kind, "url": a.url, "repository": a.repo, "token": a.token, "token_from": "A_TOKEN"}}
	maps.Copy(request, args)
	return request
}

func (a forgeAsker) command() *exec.Cmd {
	cmd := exec.CommandContext(a.t.Context(), filepath.Join(rig.Bin(), "hmz-forge"), "ask")
	cmd.Env = []string{}
	return cmd
}

// try decodes the result of a call, and returns "KIND: MESSAGE" if it fails.
func (a forgeAsker) try(method string, args forgeArgs, result any) string {
	a.t.Helper()
	var printed strings.Builder
	cmd := a.command()
	cmd.Stdout, cmd.Stderr = &printed, &printed
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = json.NewEncoder(stdin).Encode(a.request(method, args))
	}
	if err == nil {
		err = cmd.Run()
	}
	answer := struct {
		Result any
		Error  *struct{ Kind, Message string }
	}{Result: result}
	if err == nil {
		err = json.Unmarshal([]byte(printed.String()), &answer)
	}
	if err != nil || strings.Contains(printed.String(), a.token) {
		a.t.Fatalf("%s: %v\n%s", method, err, &printed)
	}
	if answer.Error != nil {
		return answer.Error.Kind + ": " + answer.Error.Message
	}
	return ""
}

func askForge[T any](a forgeAsker, method string, args forgeArgs) (result T) {
	a.t.Helper()
	if fault := a.try(method, args, &result); fault != "" {
		a.t.Fatalf("%s %v: %s", method, args, fault)
	}
	return result
}

func (a forgeAsker) one(method string, args forgeArgs) forgeThing {
	a.t.Helper()
	return askForge[forgeThing](a, method, args)
}

func (a forgeAsker) fails(method string, args forgeArgs, kind, says string) {
	a.t.Helper()
	if fault := a.try(method, args, nil); !strings.HasPrefix(fault, kind+": ") || !strings.Contains(fault, says) {
		a.t.Errorf("%s %v: got %q, want %s with %q", method, args, fault, kind, says)
	}
}

// same compares values as Println gives them.
func (a forgeAsker) same(want string, got ...any) {
	a.t.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != want {
		a.t.Errorf("got  %s\nwant %s", text, want)
	}
}

// sayEach joins the fields that pick takes from each thing, leaving out those that are empty.
func sayEach(things []forgeThing, pick func(forgeThing) []any) string {
	var lines []string
	for _, thing := range things {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(pick(thing)...)), " "))
	}
	return strings.Join(lines, "; ")
}

func sayComments(comments []forgeThing) string {
	return sayEach(comments, func(c forgeThing) []any {
		return []any{c.Author, c.Verdict, strings.TrimPrefix(fmt.Sprint(c.Path, ":", c.Line), ":0"), c.Body}
	})
}

func sayChecks(checks []forgeThing) string {
	return sayEach(checks, func(c forgeThing) []any { return []any{c.Name, c.State} })
}

func sayLabels(labels []forgeThing) string {
	return sayEach(labels, func(l forgeThing) []any { return []any{l.Name, l.By} })
}
