package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/e2e/internal/vendormock"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

// A mockedUser has a project whose way to the vendors leads to the mock, through a proxy and a private authority.
type mockedUser struct {
	*rig.Project
	t      *testing.T
	vendor *vendormock.Vendor
}

func newMockedUser(t *testing.T, cli string) mockedUser {
	t.Helper()
	sandbox.Program(t, cli)
	u := mockedUser{newProject(t), t, vendormock.Start(t)}
	u.Env = append(u.Env, u.vendor.Env()...)
	u.Write(".hmz/flows/ask.star", `
def main(ctx):
    return ctx.agents.agent.turn(ctx.task).text

flow(main, agents = {"agent": agent()})
`)
	return u
}

func (u mockedUser) writeHome(name, content string) {
	u.t.Helper()
	path := filepath.Join(u.Home, name)
	must(u.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(u.t, os.WriteFile(path, []byte(content), 0o600))
}

// ask runs one turn, and returns its answer and all that the vendor got meanwhile.
func (u mockedUser) ask(agent, prompt string, flags ...string) (string, []vendormock.Request) {
	u.t.Helper()
	before := len(u.vendor.Requests())
	ended := execute(u.t, u.Project, 0, slices.Concat([]string{"-f", "ask", "-a", agent}, flags, []string{prompt})...)
	return fmt.Sprint(ended.Value), u.vendor.Requests()[before:]
}

// A parityCase has a CLI search the web, and then fill its context in two steps.
type parityCase struct {
	modelPath string
	search    string
	// roomy is a count of tokens that only the full context holds, and full is one that it does not.
	roomy, full int
	// isSearch and isCompaction find the requests for those at the vendor.
	isSearch, isCompaction func(vendormock.Request) bool
	goDirect               func(mockedUser)
}

func bodyHas(text string) func(vendormock.Request) bool {
	return func(r vendormock.Request) bool { return strings.Contains(string(r.Body), text) }
}

const parityKey = "sk-made-up-for-parity-0123456789"

var parityCases = map[string]parityCase{
	"claude": {
		modelPath: "api.anthropic.com/v1/messages", search: `CALL<<WebSearch {"query": "marmalade"}>>`, roomy: 600_000, full: 990_000,
		isSearch: bodyHas(`"name":"web_search"`), isCompaction: bodyHas("detailed summary"),
		goDirect: func(mockedUser) {},
	},
	"codex": {
		modelPath: "api.openai.com/v1/responses", search: `CALL<<exec "text(await tools.web__run({search_query: [{q: 'marmalade'}]}))">>`, roomy: 200_000, full: 990_000,
		isSearch: func(r vendormock.Request) bool { return strings.HasSuffix(r.Path, "/search") }, isCompaction: bodyHas(`"compaction_trigger"`),
		goDirect: func(u mockedUser) { // by itself, codex's app server takes no key from a variable
			u.writeHome(".codex/auth.json", `{"auth_mode": "apikey", "OPENAI_API_KEY": "`+parityKey+`"}`)
		},
	},
}

// The vendor must be asked the same with the gateway as without it. An online claude has the
// gateway as its proxy, and an offline one as its base URL.
func TestTheVendorGetsTheSameThroughTheGateway(t *testing.T) {
	t.Parallel()
	for cli, c := range parityCases {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			direct := c.converse(t, cli, "@local", "all")
			if got, want := strings.Join(kindsOf(direct), " "), "turn search turn turn turn compaction "; !strings.HasPrefix(got, want) {
				t.Fatalf("going direct, the vendor got %q, want %q first", got, want)
			}
			wantSameCalls(t, "by default", c.converse(t, cli, "", "all"), direct)
			for i := range direct {
				direct[i].Betas = nil // claude asks for two of them only after it has fetched its feature flags
			}
			gated := c.converse(t, cli, "@env", "all")
			for i := range gated {
				gated[i].Betas = nil
			}
			wantSameCalls(t, "under an account", gated, direct)
		})
	}
}

// A vendorCall is all of a request that decides what the vendor does, and who pays.
type vendorCall struct {
	Kind, Path, Key, Version string
	Betas                    []string
	Settings                 object // the body, without the conversation
	Tools                    []any
}

func kindsOf(calls []vendorCall) (kinds []string) {
	for _, call := range calls {
		kinds = append(kinds, call.Kind)
	}
	return kinds
}

func wantSameCalls(t *testing.T, way string, got, want []vendorCall) {
	t.Helper()
	if !slices.Equal(kindsOf(got), kindsOf(want)) {
		t.Fatalf("%s the vendor got %v, and going direct %v", way, kindsOf(got), kindsOf(want))
	}
	for i := range got {
		if !reflect.DeepEqual(got[i].Tools, want[i].Tools) {
			t.Errorf("%s, request %d offers other tools than it does going direct", way, i)
		}
		got, want := got[i], want[i]
		got.Tools, want.Tools = nil, nil
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s, request %d is\n%+v\nand going direct\n%+v", way, i, got, want)
		}
	}
}

func (c parityCase) converse(t *testing.T, cli, account, online string) (calls []vendorCall) {
	t.Helper()
	u := newMockedUser(t, cli)
	u.Setenv(shellKeys[cli].key, parityKey)
	if account == "@local" {
		c.goDirect(u)
	}
	u.vendor.Handle(c.modelPath, c.countAsTold(&u.vendor.Model))
	u.vendor.Handle("api.openai.com/v1/alpha/search", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"output": "found"}`) })
	u.Write(".hmz/flows/fill.star", fmt.Sprintf(`
def main(ctx):
    session = ctx.agents.agent.session()
    for prompt in [ctx.task, "SAY<<count %d>>", "SAY<<count %d>>", "SAY<<the end>>"]:
        session.turn(prompt)

flow(main, agents = {"agent": agent(online = %q)})
`, c.roomy, c.full, online))
	execute(t, u.Project, 0, "-f", "fill", "-a", cli+account, c.search)
	for _, r := range u.vendor.Requests() {
		if r.Method == http.MethodPost && strings.HasPrefix(r.Path, "/v1/") {
			calls = append(calls, c.callOf(r))
		}
	}
	return calls
}

func (c parityCase) callOf(r vendormock.Request) vendorCall {
	call := vendorCall{Kind: "turn", Path: r.Host + r.Path, Key: keyIn(r), Version: r.Header.Get("Version") + r.Header.Get("Anthropic-Version")}
	call.Betas = strings.Split(r.Header.Get("Anthropic-Beta")+r.Header.Get("X-Codex-Beta-Features"), ",")
	switch {
	case c.isSearch(r):
		call.Kind = "search"
	case c.isCompaction(r):
		call.Kind = "compaction"
	}
	_ = json.Unmarshal(r.Body, &call.Settings) // the model has answered it
	call.Tools, _ = call.Settings["tools"].([]any)
	items, _ := call.Settings["input"].([]any)
	for _, item := range items {
		if tools, has := item.(object)["tools"].([]any); has {
			call.Tools = append(call.Tools, tools...)
		}
	}
	for _, ofThisRun := range []string{"tools", "system", "messages", "input", "metadata", "client_metadata", "prompt_cache_key", "diagnostics", "id"} {
		delete(call.Settings, ofThisRun)
	}
	return call
}

func keyIn(r vendormock.Request) string {
	return r.Header.Get("X-Api-Key") + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

var toldCount = regexp.MustCompile(`"count (\d+)"`)

// countAsTold has an answer of "count N" report N tokens of input, and answers codex's request for a compaction.
func (c parityCase) countAsTold(model *testmodel.Model) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // it is in memory
		r.Body = io.NopCloser(bytes.NewReader(body))
		recorded := httptest.NewRecorder()
		model.ServeHTTP(recorded, r)
		answer := recorded.Body.String()
		switch told := toldCount.FindStringSubmatch(answer); {
		case c.isCompaction(vendormock.Request{Body: body}):
			const item = `{"type": "response.output_item.done", "item": {"type": "compaction", "encrypted_content": "the summary"}}`
			answer = strings.Replace(answer, "event: response.completed", "data: "+item+"\n\nevent: response.completed", 1)
		case told != nil:
			answer = strings.NewReplacer(`"input_tokens":1000`, `"input_tokens":`+told[1], `"total_tokens":1100`, `"total_tokens":`+told[1]).Replace(answer)
		}
		w.Header().Set("Content-Type", recorded.Header().Get("Content-Type"))
		fmt.Fprint(w, answer)
	}
}
