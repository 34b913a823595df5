package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/vendormock"
	"hmz.local/sdk/plugin/testmodel"
)

type (
	mockPlan   = vendormock.Plan
	mockWindow = vendormock.Window
	mockLedger = vendormock.Ledger
)

func TestRealCLIsStopAtAQuotaBudgetAndShowTheHeadroom(t *testing.T) {
	onBothSubscriptions(t, func(t *testing.T, cli string) {
		plan := &mockPlan{Session: mockWindow{Size: 20}, Week: mockWindow{Size: 10, Used: 2}}
		u := newPlanHolder(t, cli, plan)
		u.flow(`
    session = a.session()
    for n in range(9):
        session.turn("item%d takes 0 steps" % n)
        print("left", [(q.account, int(q.headroom * 100 + 0.5), sorted(q.windows)) for q in a.quota()])`)
		words := []string{"budget is spent (30% of the weekly quota)", `left [("` + cli + `@local", 60, ["5h", "week"])]`}
		u.hmz(3, words, "exec", "-f", "it", "-a", cli, "-b", "quota=30%")
		u.wantLedger(plan, mockLedger{Served: 4}) // the first answer sets the start
		u.hmz(0, []string{cli + "@local", "5h 80% left, week 40% left, seen "}, "account", "list", cli)
		u.hmz(3, []string{"budget is spent"}, "exec", "--resume")
		u.wantLedger(plan, mockLedger{Served: 4})
	})
}

// The turn moves in the middle, and goes on without its prompt. The next run then waits rather than ask.
func TestRealCLIsLeaveTheReserve(t *testing.T) {
	onBothSubscriptions(t, func(t *testing.T, cli string) {
		one := &mockPlan{Session: mockWindow{Size: 10, Used: 6}, Week: mockWindow{Size: 100}}
		two := &mockPlan{Session: mockWindow{Size: 100}, Week: mockWindow{Size: 100}}
		u := newPlanHolder(t, cli, one, two)
		u.mock.Model.SetScript(thinking)
		words := []string{"its 5h window has 20% left, and the reserve is 20%; going on with " + cli + "@two", "work was asked 1 time(s)"}
		u.hmz(0, words, "exec", "-f", "once", "-a", cli, "--fallback", cli+"@two", "-b", "reserve=20%", "work takes 4 steps")
		if log := u.Read("work.log"); log != "0\n1\n2\n3\n" {
			t.Errorf("the steps were %q", log)
		}
		u.hmz(3, []string{"for the limit of " + cli + " to lift"}, "exec", "-f", "once", "-a", cli, "-b", "reserve=20%,duration=3s", "more takes 0 steps")
		u.wantHeldAt(one, 2)
	})
}

func TestRealCLIsPayForExtraUsageOnlyIfAllowed(t *testing.T) {
	onBothSubscriptions(t, func(t *testing.T, cli string) {
		plan := &mockPlan{Session: mockWindow{Size: 10, Used: 10}, Week: mockWindow{Size: 100}, Extra: true}
		u := newPlanHolder(t, cli, plan, &mockPlan{})
		u.mock.Model.SetScript(thinking)
		u.hmz(0, []string{"extra usage costs money", "going on with"}, "exec", "-f", "once", "-a", cli, "--fallback", cli+"@two", "work takes 2 steps")
		u.wantHeldAt(plan, 1) // which is how hmz learns of it
		u.settings("agent: {extra_usage: true}")
		u.hmz(0, []string{"now paid extra usage"}, "exec", "-f", "once", "-a", cli, "more takes 1 steps")
		u.wantHeldAt(plan, 3)
	})
}

// The first account is full before hmz has heard of it. Its reset comes with the refusal.
func TestRealCLIsRestASpentSubscription(t *testing.T) {
	onBothSubscriptions(t, func(t *testing.T, cli string) {
		one := &mockPlan{Session: mockWindow{Size: 10, Used: 10}, Week: mockWindow{Size: 100}}
		u := newPlanHolder(t, cli, one, &mockPlan{})
		u.hmz(0, []string{cli + ": spent (", "work was asked 1 time(s)"}, "exec", "-f", "once", "-a", cli, "--fallback", cli+"@two", "work takes 1 steps")
		words := []string{"waiting 5", "the time budget ends before that", "no account's limit lifted in time"}
		u.hmz(1, words, "exec", "-f", "ralph_loop", "-a", cli, "-b", "duration=3s", "more takes 0 steps")
		u.wantLedger(one, mockLedger{Refused: 1})
		u.signIn(0, &mockPlan{}) // as with the CLI's own command
		u.hmz(0, []string{"more was asked"}, "exec", "-f", "once", "-a", cli, "-b", "duration=3m", "more takes 0 steps")
	})
}

func TestClaudeRestsOnlyTheModelThatIsLimited(t *testing.T) {
	t.Parallel()
	plan := &mockPlan{Week: mockWindow{Size: 100}, Opus: mockWindow{Size: 5, Used: 5}}
	u := newPlanHolder(t, "claude", plan)
	for _, why := range []string{"claude/opus: spent", "claude/opus is resting"} {
		u.hmz(0, []string{why, "going on with claude/sonnet"}, "exec", "-f", "once", "-a", "claude/opus", "--fallback", "claude/sonnet", "work takes 0 steps")
	}
	u.wantLedger(plan, mockLedger{Served: 2, Refused: 1})
}

// One session is in a command while another fills the window. It sends nothing more there.
func TestClaudeSendsNoRequestToAnAccountKnownToBeSpent(t *testing.T) {
	t.Parallel()
	one := &mockPlan{Session: mockWindow{Size: 2}, Week: mockWindow{Size: 100}}
	u := newPlanHolder(t, "claude", one, &mockPlan{})
	u.mock.Model.SetScript(testmodel.Obey)
	must(t, os.WriteFile(filepath.Join(u.Home, ".claude", "settings.json"), []byte(`{"disableAllHooks": true}`), 0o600)) // which leaves hmz's own
	u.flow(`
    def slow():
        return a.turn("RUN<<touch began; until [ -e filled ]; do sleep 0.1; done; echo whole > slow.txt>> SAY<<done>>").text
    def filler():
        ctx.workspace.exec("until [ -e began ]; do sleep 0.1; done")
        a.turn("SAY<<full>>")
        ctx.workspace.write("filled", "")
    each([slow, filler], lambda f: f(), limit = 2)`)
	u.hmz(0, []string{"its 5h window is used up; going on with claude@two"}, "exec", "-f", "it", "-a", "claude", "--fallback", "claude@two")
	u.wantLedger(one, mockLedger{Served: 2, Filled: 1})
	if u.Read("slow.txt") != "whole\n" {
		t.Error("the command was cut")
	}
}

func TestAQuotaBudgetThatCannotBeKeptIsRefused(t *testing.T) {
	t.Parallel()
	u := newPlanHolder(t, "claude")
	u.addAccount(keyOf("one"), "claude@one")
	for agent, why := range map[string]string{"scripted": "scripted reports no quota", "claude@one": "no quota for the key of @one"} {
		for _, budget := range []string{"quota=30%", "reserve=20%"} {
			u.hmz(2, []string{why}, "exec", "-f", "once", "-a", agent, "-b", budget, "work takes 0 steps")
		}
	}
	u.Setenv("ANTHROPIC_API_KEY", keyOf("shell"))
	ran := u.Run("exec", "-f", "repeat", "-a", "claude", "-b", "quota=30%", "work takes 0 steps")
	if asked := len(u.mock.Model.Requests()); ran.Code == 0 || asked > 1 || !strings.Contains(ran.Stderr, "budget cannot be kept") {
		t.Errorf("after %d requests the run ended as %+v", asked, ran)
	}
}
