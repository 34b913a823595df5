package e2e

import (
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"hmz.local/sdk/plugin/testmodel"
)

var nightItems = flag.Int("night-items", 24, "how many items TestANightOnClaude works through")

// Two small subscriptions fill up again and again, one has a rate too, and hmz is killed half way.
func TestANightOnClaude(t *testing.T) {
	t.Parallel()
	const lanes = 8
	items := *nightItems
	small := mockWindow{Size: items / 3, Life: time.Duration(items) * time.Second / 2}
	one := &mockPlan{Session: small, Week: mockWindow{Size: 1000}, PerMinute: 4, Minute: 5 * time.Second}
	two := &mockPlan{Session: small, Week: mockWindow{Size: 1000}}
	u := newPlanHolder(t, "claude", one, two)
	const inputPrice, outputPrice = 4, 20
	u.settings(fmt.Sprintf("prices: {claude-night: {input: %d, output: %d}}", inputPrice, outputPrice))
	u.flow(fmt.Sprintf(`
    def work(n):
        answer = a.turn("item%%d takes 1 steps" %% n).text
        ctx.workspace.write("done/item%%d" %% n, answer)
    failed = [r.error for r in each(range(%d), work, limit = %d) if r.error]
    return failed or ctx.usage().cost`, items, lanes))

	// What is under way when hmz dies is on nobody's bill: the vendor holds it, and never answers.
	var answered sync.Map
	var stepped, finished, held atomic.Int32
	var killed atomic.Bool
	u.mock.Model.SetScript(func(r testmodel.Request) testmodel.Reply {
		if !killed.Load() && int(finished.Load()) >= items/2 {
			held.Add(1)
			return never()
		}
		reply := stepper(r)
		if reply.Shell != "" {
			stepped.Add(1)
		}
		if name, _, isAnswer := strings.Cut(reply.Text, " was asked"); isAnswer {
			if _, again := answered.LoadOrStore(name, true); !again {
				finished.Add(1)
			}
			if there(filepath.Join(u.Dir, "done", name)) {
				t.Errorf("the turn of %s was repeated", name)
			}
		}
		return reply
	})
	journaled := func() bool {
		done, _ := filepath.Glob(filepath.Join(u.Dir, "done", "*"))
		logs, _ := filepath.Glob(filepath.Join(u.Dir, "*.log"))
		if held.Load() == 0 || len(done) != int(finished.Load()) || len(logs) != int(stepped.Load()) {
			return false
		}
		time.Sleep(3 * time.Second) // in which claude saves the results of those commands
		return true
	}
	u.killWhen(journaled, "-f", "it", "-a", "claude/claude-night", "--fallback", "claude@two")
	killed.Store(true)
	ended := execute(t, u.Project, 0, "--resume")

	if int(finished.Load()) != items {
		t.Errorf("%d of %d items are done: %v", finished.Load(), items, ended.Value)
	}
	for n := range items {
		if log := u.Read(fmt.Sprintf("item%d.log", n)); log != "0\n" {
			t.Errorf("the steps of item %d were %q", n, log)
		}
	}
	for _, plan := range []*mockPlan{one, two} {
		// Only a request that was on its way as the window filled can meet it.
		ledger := plan.Ledger()
		t.Logf("%+v", ledger)
		if ledger.Refused > ledger.Filled*lanes || ledger.Served == 0 {
			t.Errorf("the vendor counts %+v", ledger)
		}
	}
	tokens := u.mock.Model.Tokens()
	bill := float64(tokens.Input*inputPrice+tokens.Output*outputPrice) / 1e6
	t.Logf("hmz says $%v, and the bill is $%v", ended.Value, bill)
	if cost, _ := ended.Value.(float64); math.Abs(cost-bill) > bill/100 {
		t.Error("that is more than 1% apart")
	}
}
