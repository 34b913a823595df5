package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/e2e/internal/vendormock"
	"hmz.local/sdk/plugin/sandbox"
)

func init() {
	addCLI(realCLI{program: "mcode", spec: "mcode/custom_provider:mine/mock-1", namesHost: true, untraced: true, extra: true, signIn: func(p *rig.Project, modelURL string) {
		// The other tests leave run_code on, under which a command is two tool calls.
		config := mcodeProvider(modelURL, "made-up") + "beta: {ptc: false}\n"
		// Without the file, the first turn fails.
		_ = os.MkdirAll(filepath.Join(p.Home, ".minimax"), 0o700)
		_ = os.WriteFile(filepath.Join(p.Home, ".minimax/config.yaml"), []byte(config), 0o600)
	}})
}

func mcodeProvider(url, key string) string {
	return `defaultModel: custom_provider:mine/mock-1
custom_provider:
  mine:
    options: {baseURL: "` + url + `", apiKey: "` + key + `"}
    models: {mock-1: {}}
`
}

func TestRealCLIsMcodeKeepsItsKeyInTheGateway(t *testing.T) {
	sandbox.Extra(t, "mcode")
	t.Parallel()
	const global, china, own = "api.minimax.io/anthropic", "api.minimaxi.com/anthropic", "llm.example.test/team"
	for name, c := range map[string]struct {
		spec, server, config string
		account              []string // what `hmz account add` takes
	}{
		"exported":           {spec: "mcode@env", server: global},
		"named in its file":  {spec: "mcode", server: own, config: mcodeProvider("https://"+own+"/v1", "${MINIMAX_API_KEY}")},
		"a Chinese account":  {spec: "mcode@work", server: china, account: []string{"--way", "key-cn"}},
		"one that is direct": {spec: "mcode@work", server: global, account: []string{"--way", "key", "--direct"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newMockedUser(t, "mcode")
			u.vendor.Handle(c.server+"/v1/", u.vendor.Model.ServeHTTP)
			u.Setenv("MINIMAX_API_KEY", rig.Canary)
			if c.config != "" {
				u.writeHome(".minimax/config.yaml", c.config)
			}
			if c.account != nil {
				add := u.Command(append([]string{"account", "add", "mcode@work"}, c.account...)...)
				add.Stdin = strings.NewReader(rig.Canary)
				if ran := u.Wait(add); ran.Code != 0 {
					t.Fatal(ran.Stderr)
				}
			}
			// The rig searches the workspace for the key.
			grant, command := `online = "none"`, "{ env; cat /proc/[0-9]*/environ $TMPDIR/../*/config.yaml; } > seen.txt"
			if slices.Contains(c.account, "--direct") {
				grant, command = "", "echo HOME= > seen.txt"
			}
			u.Write("one.star", `flow(lambda ctx: ctx.agents.a.turn(ctx.task).text, agents = {"a": agent(`+grant+`)})`)
			execute(t, u.Project, 0, "-f", "./one.star", "-a", c.spec, "RUN<<"+command+">>")
			if !strings.Contains(u.Read("seen.txt"), "HOME=") {
				t.Error("the agent did not list its variables")
			}
			paid := func(r vendormock.Request) bool {
				return r.Method == http.MethodPost && r.Host+r.Path == c.server+"/v1/messages" && keyIn(r) == rig.Canary
			}
			if !slices.ContainsFunc(u.vendor.Requests(), paid) {
				t.Errorf("the payers were %q", payersOf(u.vendor.Requests()))
			}
		})
	}
}
