package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/testmodel"
)

// piping runs `hmz args...` on an input, and wants an exit code.
func piping(t *testing.T, p *rig.Project, input string, code int, args ...string) rig.Result {
	t.Helper()
	cmd := p.Command(args...)
	cmd.Stdin = strings.NewReader(input)
	ran := p.Wait(cmd)
	if ran.Code != code {
		t.Errorf("hmz %q: exit code %d, want %d\n%s", args, ran.Code, code, ran.Stderr)
	}
	return ran
}

// startPickyModel serves a model that takes only the canary key, and counts its refusals.
func startPickyModel(t *testing.T) (url string, model *testmodel.Model, refusals chan struct{}) {
	model, refusals = new(testmodel.Model), make(chan struct{}, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+rig.Canary {
			refusals <- struct{}{}
			http.Error(w, "invalid key", http.StatusUnauthorized)
			return
		}
		model.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, model, refusals
}

func TestAccountWithAWrongKeyIsMended(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	url, model, refusals := startPickyModel(t)
	turn := []string{"exec", "-f", "once", "-a", "scripted@paid", "MODEL<<SAY[[served]]>>"}
	piping(t, p, "a-wrong-key", 0, "account", "add", "scripted@paid", "--url", url)
	if ran := piping(t, p, "", 1, "account", "test", "scripted@paid"); !strings.Contains(ran.Stderr, "`hmz account update scripted@paid --key`") {
		t.Errorf("test said %q", ran.Stderr)
	}
	before := len(refusals)
	if piping(t, p, "", 1, turn...); len(refusals) != before+1 {
		t.Errorf("a turn tried the refused key %d times", len(refusals)-before)
	}

	// A key that only a turn has tried is shown as refused too.
	piping(t, p, "another-wrong-key", 0, "account", "update", "scripted@paid", "--key")
	isRefused := func() bool {
		return strings.Contains(piping(t, p, "", 0, "account", "list").Stdout, "its key was refused")
	}
	untried := isRefused()
	piping(t, p, "", 1, turn...)
	if untried || !isRefused() {
		t.Errorf("the key is shown as refused: %t before its turn, and %t after", untried, isRefused())
	}

	piping(t, p, "\ufeff"+rig.Canary+"\r\n\r\n", 0, "account", "update", "scripted@paid", "--key")
	tested := decode[object](t, piping(t, p, "", 0, "account", "test", "scripted@paid", "--json").Stdout)
	wantKeys(t, tested, "cli detail name ok route")
	if models := piping(t, p, "", 0, "account", "models", "scripted@paid").Stdout; models != "mock-1\n" || len(model.Requests()) > 0 {
		t.Errorf("the models are %q, and %d answers were paid for", models, len(model.Requests()))
	}
	if ran := piping(t, p, "", 0, turn...); ran.Stdout != "served\n" {
		t.Errorf("the turn said %q", ran.Stdout)
	}
}

func TestAccountEditsAtOnceLoseNothing(t *testing.T) {
	t.Parallel()
	const writers = 8
	p := newProject(t)
	piping(t, p, "", 0, "account", "add", "scripted@shared", "--way", "env", "--models", "m")
	codes := make([]int, writers)
	var all sync.WaitGroup
	for i := range writers {
		all.Go(func() { piping(t, p, "", 0, "account", "update", "scripted@shared", "--set", fmt.Sprintf("V%d=1", i)) })
		all.Go(func() {
			codes[i] = p.Run("account", "add", "scripted@wanted", "--way", "env", "--models", fmt.Sprint(i)).Code
		})
	}
	all.Wait()
	listed := decode[[]object](t, p.Run("account", "list", "--json").Stdout)
	if len(listed) != 2 {
		t.Fatalf("the accounts are %v", listed)
	}
	wantKeys(t, listed[0], "adopted cli disallowed_tools error fingerprints home models name program recipe route url variables way")
	if got := fmt.Sprint(listed[0]["variables"]); got != "[V0 V1 V2 V3 V4 V5 V6 V7]" {
		t.Errorf("the variables are %s", got)
	}
	winner := slices.Index(codes, 0)
	if slices.Contains(codes[winner+1:], 0) || fmt.Sprint(listed[1]["models"]) != fmt.Sprint([]int{winner}) {
		t.Errorf("adding one name gave the exit codes %v, and %v", codes, listed[1])
	}
}

func TestAccountKeyIsTypedUnseen(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	url, _, _ := startPickyModel(t)
	term := openTerminal(t, p.Command("account", "add", "scripted@typed"))
	term.expect("API key (hidden): ")
	term.press(ctrlC)
	term.expect("nothing was changed")
	term.exits(2)

	term = openTerminal(t, p.Command("account", "add", "scripted@typed"))
	term.expect("API key (hidden): ")
	term.press(rig.Canary + "\r")
	term.expect("URL: ")
	term.press(url + "/\r")
	term.expect("Added scripted@typed (through the gateway to " + url + ", key ")
	term.exits(0)
	if strings.Contains(term.screen(), rig.Canary) {
		t.Error("the terminal showed the key")
	}
	piping(t, p, "", 0, "account", "test", "scripted@typed")
}

// Each recipe is pointed at a server on loopback, so no vendor's is called.
func TestAccountFromEachRecipe(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	model := startModel(t)
	recipes := decode[[]struct {
		CLI, Name, Source string
		Verified          bool
	}](t, p.Run("account", "recipes", "--json").Stdout)
	for _, r := range recipes {
		added := piping(t, p, rig.Canary, 0, "account", "add", r.CLI, "--recipe", r.Name, "--url", model.URL, "--models", "a,b")
		if !strings.Contains(added.Stderr, "through the gateway to "+model.URL) || !r.Verified && !strings.Contains(added.Stderr, r.Source) {
			t.Errorf("%s: %s", r.Name, added.Stderr)
		}
		if models := p.Run("account", "models", r.CLI+"@"+r.Name).Stdout; models != "a\nb\n" {
			t.Errorf("%s lists %q", r.Name, models)
		}
	}
	if len(recipes) == 0 {
		t.Error("there are no recipes")
	}
}
