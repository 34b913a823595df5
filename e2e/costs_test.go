package e2e

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

// A billedCase is the usage in an answer, and what that costs.
type billedCase struct {
	name, usage string
	usd         float64
}

func advice(model string, input, output int) string {
	return fmt.Sprintf(`{"iterations": [{"type": "message", "input_tokens": 1000, "output_tokens": 100},
		{"type": "advisor_message", "model": %q, "input_tokens": %d, "output_tokens": %d}]}`, model, input, output)
}

const billedModel = "claude-opus-5-6"

var claudeBill = []billedCase{
	{"an hour's cache", `{"input_tokens": 500, "output_tokens": 1000, "cache_creation_input_tokens": 100000,
		"cache_creation": {"ephemeral_1h_input_tokens": 100000, "ephemeral_5m_input_tokens": 0}}`, 0.822},
	{"fast", `{"input_tokens": 100000, "output_tokens": 1000, "speed": "fast"}`, 0.84},
	{"searches", `{"input_tokens": 10000, "output_tokens": 1000, "server_tool_use": {"web_search_requests": 8}}`, 0.14},
	{"an advisor", advice(billedModel, 100_000, 2000), 0.446},
	{"one region", `{"inference_geo": "us"}`, 0.0066},
	{"a long prompt", advice("claude-haiku-5-5", 300_000, 10_000), 0.181},
	{"a price that is stale in the feed", advice("claude-opus-4-6", 20_000, 0), 0.106},
	{"a price that only claude has", advice("claude-sonnet-5-6", 20_000, 0), 0.046},
	{"an unknown field", `{"moon_tokens": 7}`, 0.006},
	{"that field again", `{"moon_tokens": 8}`, 0.006},
}

// answerInTurn has the model answer the prompt "case N" with that case's usage.
func answerInTurn(t *testing.T, model *testmodel.Model, cases []billedCase) {
	t.Helper()
	var usages []object
	for _, c := range cases {
		usages = append(usages, decode[object](t, c.usage))
	}
	model.SetScript(func(r testmodel.Request) testmodel.Reply {
		for i, usage := range slices.Backward(usages) {
			if r.Said(testmodel.User, fmt.Sprintf("case %d.", i)) {
				return testmodel.Reply{Text: "ok", Usage: usage}
			}
		}
		return testmodel.Obey(r)
	})
}

// billTurns runs the prompts in one session, and returns what hmz says that each turn cost.
func (u mockedUser) billTurns(agent string, prompts ...string) ([]float64, rig.Result) {
	u.t.Helper()
	u.Write(".hmz/flows/bill.star", `
def main(ctx):
    session = ctx.agents.agent.session()
    return [session.turn(prompt).usage.cost for prompt in ctx.task.split("\n")]

flow(main, agents = {"agent": agent()})
`)
	ran := u.Run("exec", "--json", "-f", "bill", "-a", agent, strings.Join(prompts, "\n"))
	if ran.Code != 0 {
		u.t.Fatalf("ended %+v\n%s", endingOf(u.t, ran), noticesOf(ran))
	}
	lines := strings.Split(strings.TrimSpace(ran.Stdout), "\n")
	return decode[struct{ Value []float64 }](u.t, lines[len(lines)-1]).Value, ran
}

func promptsFor(cases []billedCase) (prompts []string) {
	for i := range cases {
		prompts = append(prompts, fmt.Sprintf("case %d.", i))
	}
	return prompts
}

func wantBill(t *testing.T, who string, got []float64, cases []billedCase) {
	t.Helper()
	if len(got) != len(cases) {
		t.Fatalf("%s gave %d costs for %d turns", who, len(got), len(cases))
	}
	for i, c := range cases {
		if math.Abs(got[i]-c.usd) > 1e-9 {
			t.Errorf("%s: %s says $%v, want $%v", c.name, who, got[i], c.usd)
		}
	}
}

// useFeed lists one model, with items such as "input_tokens 4" and "input_tokens 8 >272K".
func (u mockedUser) useFeed(model string, items ...string) {
	u.t.Helper()
	for i, item := range items {
		fields := append(strings.Fields(item), "all")
		items[i] = fmt.Sprintf(`{"category": %q, "price": %s, "conditions": {"contextRange": %q}}`, fields[0], fields[1], fields[2])
	}
	u.writeHome("feed.json", fmt.Sprintf(`{"currency": "USD", "unit": "1M tokens", "versions": [
		{"date": "2026-10-01", "models": [{"id": %q, "pricingItems": [%s]}]}]}`, model, strings.Join(items, ",")))
	u.Setenv("HUMANIZE_PRICES", filepath.Join(u.Home, "feed.json"))
}

// claudesOwnBill asks the bare CLI, one turn at a time.
func (u mockedUser) claudesOwnBill(prompts []string) (costs []float64) {
	u.t.Helper()
	cmd := u.Exec(sandbox.Program(u.t, "claude"), "--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json", "--model="+billedModel)
	stdin, err := cmd.StdinPipe()
	must(u.t, err)
	stdout, err := cmd.StdoutPipe()
	must(u.t, err)
	must(u.t, cmd.Start())
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, 1<<20)
	var before float64
	for _, prompt := range prompts {
		_, err = fmt.Fprintf(stdin, `{"type": "user", "message": {"role": "user", "content": %q}}`+"\n", prompt)
		must(u.t, err)
		for lines.Scan() {
			if total, ok := decode[object](u.t, lines.Text())["total_cost_usd"].(float64); ok {
				costs, before = append(costs, total-before), total
				break
			}
		}
	}
	must(u.t, stdin.Close())
	must(u.t, cmd.Wait())
	return costs
}

// The user's prices are final, so where they are set it is hmz's own arithmetic that has to agree with claude's.
func TestCostsOnRealClaudeAreItsOwn(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"bare", "subscription", "key"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			u := newMockedUser(t, "claude")
			answerInTurn(t, &u.vendor.Model, claudeBill)
			if way == "key" {
				u.Setenv("ANTHROPIC_API_KEY", rig.Canary)
			} else {
				u.vendor.SignInClaude(u.Home, "")
			}
			if way == "bare" {
				wantBill(t, "claude", u.claudesOwnBill(promptsFor(claudeBill)), claudeBill)
				return
			}
			u.useFeed("claude-opus-4.6", "input_tokens 1", "output_tokens 1")
			u.writeHome(".hmz/settings.yaml", `prices:
  claude-opus-5-6: {input: 4, output: 20, cache_write: 5}
  claude-haiku-5-5: {input: 0.1, output: 0.5, long_context: {above: 200000, input: 0.5, output: 2.5}}
`)
			costs, ran := u.billTurns("claude/"+billedModel, promptsFor(claudeBill)...)
			wantBill(t, "hmz", costs, claudeBill)
			if strings.Count(ran.Stderr, "has no price for") != 1 || !strings.Contains(ran.Stderr, `"moon_tokens"`) {
				t.Errorf("want one note, of the unknown field:\n%s", ran.Stderr)
			}
			wantShares(t, u.Project, "claude@/claude-haiku-5-5 $0.1750", "claude@/claude-opus-4-6 $0.1000", "claude@/claude-opus-5-6 $2.2846", "claude@/claude-sonnet-5-6 $0.0400")
		})
	}
}

// wantShares checks what the newest epic has spent, by account and model.
func wantShares(t *testing.T, p *rig.Project, want ...string) {
	t.Helper()
	type share struct {
		CLI, Account, Model string
		Cost                float64
	}
	var got []string
	for _, s := range decode[struct{ Shares []share }](t, p.Run("epic", "show", "--json").Stdout).Shares {
		got = append(got, fmt.Sprintf("%s@%s/%s $%.4f", s.CLI, s.Account, s.Model, s.Cost))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the epic has spent %q, want %q", got, want)
	}
}

// codex gives no cost, so the figures are reckoned from the feed.
func TestCostsOnRealCodexFollowItsTier(t *testing.T) {
	t.Parallel()
	const model = "gpt-6.2-sol"
	plain := []billedCase{
		{"priority", `{}`, 2 * (0.002 + 0.001)},
		{"a long prompt", `{"input_tokens": 150000}`, 2 * (0.6 + 0.0015)},
	}
	for _, way := range []string{"subscription", "key"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			u := newMockedUser(t, "codex")
			if way == "key" {
				u.Setenv("OPENAI_API_KEY", rig.Canary)
			} else {
				u.vendor.SignInCodex(filepath.Join(u.Home, ".codex"))
			}
			for _, path := range []string{"api.openai.com/v1", "chatgpt.com/backend-api/codex"} {
				u.vendor.Handle(path+"/alpha/search", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"output": "marmalade"}`) })
			}
			u.writeHome(".codex/config.toml", `service_tier = "fast"`)
			u.useFeed(model, "input_tokens 2 <=128K", "input_tokens 4 >128K", "output_tokens 10 <=128K", "output_tokens 15 >128K")
			answerInTurn(t, &u.vendor.Model, plain)
			costs, ran := u.billTurns("codex/"+model, slices.Concat([]string{parityCases["codex"].search}, promptsFor(plain))...)
			wantBill(t, "hmz", costs, slices.Concat([]billedCase{{name: "two answers and a search", usd: 2*plain[0].usd + 0.01}}, plain))
			if body := string(u.vendor.Model.Requests()[0].Body); !strings.Contains(body, `"service_tier":"priority"`) {
				t.Error("codex did not ask for the priority tier")
			}
			if strings.Contains(ran.Stderr, "has no price for") {
				t.Errorf("ordinary usage was doubted:\n%s", ran.Stderr)
			}
		})
	}
}

func TestSpendingIsBookedAcrossAFailoverAndAKill(t *testing.T) {
	sandbox.Program(t, "claude")
	t.Parallel()
	v := newVendor(t, "claude@one", "claude@two")
	v.settings("prices:\n  mock-1: {input: 1000, output: 0}\n")
	v.flow("\n    a.turn('work')\n    return ctx.usage().cost")
	// In one turn the first account pays for an answer and meets a limit, and the second pays for two and hangs.
	var hangs atomic.Bool
	v.model.SetScript(func(r testmodel.Request) testmodel.Reply {
		switch {
		case r.Key == keyOf("one") && v.knocks("one") > 1:
			return limited(3600)
		case v.knocks("two") > 2:
			hangs.Store(true)
			return never()
		}
		return testmodel.Reply{Shell: "true"}
	})
	v.killWhen(hangs.Load, "-f", "it", "-a", "claude@one", "--fallback", "claude@two")
	wantShares(t, v.Project, "claude@one/mock-1 $1.0000", "claude@two/mock-1 $2.0000")
	v.hmz(0, []string{"claude@two", "$2.00"}, "epic", "show")

	v.model.SetScript(func(testmodel.Request) testmodel.Reply { return testmodel.Reply{Text: "done"} })
	if ended := execute(t, v.Project, 0, "--resume"); ended.Value != 4.0 {
		t.Errorf("the flow has spent $%v, want $4 with the killed turn", ended.Value)
	}
	wantShares(t, v.Project, "claude@two/mock-1 $1.0000")
}
