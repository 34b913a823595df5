package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hmz.local/e2e/internal/vendormock"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

// A planHolder is a user of a real CLI with mock subscriptions.
type planHolder struct {
	vendor
	mock *vendormock.Vendor
	cli  string
}

// newPlanHolder signs the CLI itself in to the first plan, and the account "two" to the second.
func newPlanHolder(t *testing.T, cli string, plans ...*vendormock.Plan) planHolder {
	t.Helper()
	sandbox.Program(t, cli)
	u := planHolder{vendor{Project: newProject(t), t: t}, vendormock.Start(t), cli}
	u.Env = append(u.Env, u.mock.Env()...)
	u.mock.Model.SetScript(stepper)
	for i, plan := range plans {
		if home := u.signIn(i, plan); i > 0 {
			u.addAccount("", cli+"@two", "--home", home)
		}
	}
	return u
}

// signIn returns the CLI's home, which is its own for an i of 0.
func (u planHolder) signIn(i int, plan *vendormock.Plan) string {
	home := filepath.Join(u.Home, "."+u.cli+strings.Repeat("-two", i))
	switch {
	case u.cli == "codex":
		u.mock.SignInCodex(home)
	case i == 0:
		u.mock.SignInClaude(u.Home, "")
	default:
		u.mock.SignInClaude(u.Home, home)
	}
	u.mock.Subscribe(plan)
	return home
}

// stepper obeys the last prompt of the form "NAME takes N steps". Each step is a command that adds
// a line to NAME.log. The answer says how often the conversation holds that prompt.
func stepper(r testmodel.Request) testmodel.Reply {
	var name string
	var steps, taken, prompts int
	for _, message := range r.History {
		var said string
		if _, err := fmt.Sscanf(message.Text, "%s takes %d steps", &said, &steps); err == nil && message.Role == testmodel.User {
			if said != name {
				name, taken, prompts = said, 0, 0
			}
			prompts++
		}
		if message.Role == testmodel.ToolResult && strings.Contains(message.Text, "stepped") {
			taken++
		}
	}
	if taken < steps && len(r.Tools) > 0 {
		return testmodel.Reply{Shell: fmt.Sprintf("echo %d >> %s.log; echo step''ped", taken, name)}
	}
	return testmodel.Reply{Text: fmt.Sprintf("%s was asked %d time(s)", name, prompts)}
}

func (u planHolder) wantLedger(plan *vendormock.Plan, want vendormock.Ledger) {
	u.t.Helper()
	if got := plan.Ledger(); got != want {
		u.t.Errorf("the vendor counts %+v, want %+v", got, want)
	}
}

// wantHeldAt is wantLedger for a turn that hmz ended between two requests. codex
// does not wait there, so its next one may have left.
func (u planHolder) wantHeldAt(plan *vendormock.Plan, served int) {
	u.t.Helper()
	if got := plan.Ledger(); got.Refused > 0 || got.Served != served && (u.cli != "codex" || got.Served != served+1) {
		u.t.Errorf("the vendor counts %+v, want %d served", got, served)
	}
}

// thinking is stepper, for a model that takes longer to answer than hmz to interrupt.
func thinking(r testmodel.Request) testmodel.Reply {
	reply := stepper(r)
	reply.Delay = time.Second
	return reply
}

func onBothSubscriptions(t *testing.T, test func(t *testing.T, cli string)) {
	t.Parallel()
	for _, cli := range []string{"claude", "codex"} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			test(t, cli)
		})
	}
}
