package e2e

import (
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

func init() {
	addCLI(realCLI{program: "qwen", spec: "qwen/mock-1", keepsSessions: true, signIn: func(p *rig.Project, modelURL string) {
		p.Setenv("OPENAI_API_KEY", rig.Canary)
		p.Setenv("OPENAI_BASE_URL", modelURL+"/v1")
	}})
}

// Left alone, qwen would sit out each Retry-After with no word over ACP. The gateway
// sees the limit by itself; without it, the adapter finds it in qwen's log.
func TestQwensSilentRetriesAreCutShort(t *testing.T) {
	t.Parallel()
	for route, flags := range map[string][]string{"gateway": nil, "direct": {"--direct"}} {
		t.Run(route, func(t *testing.T) {
			if sandbox.Program(t, "qwen"); route == "gateway" { // CI sees the gateway do this with claude and codex
				sandbox.Extra(t, "qwen")
			}
			t.Parallel()
			v := newVendor(t, "scripted@two")
			v.addAccount(keyOf("one"), append([]string{"qwen@one", "--url", v.model.URL + "/v1", "--models", "mock-1"}, flags...)...)
			v.model.SetScript(func(testmodel.Request) testmodel.Reply { return limited(50) })
			v.flow(`
    return a.turn("SAY<<two answers>>").text`)
			ended := endingOf(t, v.hmz(0, []string{"qwen@one: throttled (", "going on with scripted@two"}, "exec", "--json", "-f", "it", "-a", "qwen@one", "--fallback", "scripted@two"))
			if ended.Value != "two answers" || v.knocks("one") != 1 {
				t.Errorf("the turn gave %q, after %d requests of qwen's; want the fallback's answer after one", ended.Value, v.knocks("one"))
			}
		})
	}
}
