package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"hmz.local/sdk/plugin/testmodel"
)

// claude's own retries are off, as if it had used them up.
func TestClaudeOutlastsALimitThatNamesNoReset(t *testing.T) {
	t.Parallel()
	u := newPlanHolder(t, "claude", &mockPlan{})
	u.Setenv("CLAUDE_CODE_MAX_RETRIES", "0")
	var refusals atomic.Int32
	u.mock.Model.SetScript(func(r testmodel.Request) testmodel.Reply {
		if r.Said(testmodel.ToolResult, "stepped") && refusals.Add(1) == 1 {
			return testmodel.Reply{Status: 429, Text: "Server is temporarily limiting requests (not your usage limit)"}
		}
		return stepper(r)
	})
	u.hmz(0, []string{"claude: throttled (", "waiting 10s", "work was asked 1 time(s)"}, "exec", "-f", "once", "-a", "claude", "work takes 2 steps")
	if log := u.Read("work.log"); log != "0\n1\n" {
		t.Errorf("the steps were %q", log)
	}
}

func TestRealCLIsFindAResetInTheBody(t *testing.T) {
	t.Parallel()
	reset := time.Now().Add(50 * time.Hour).Truncate(time.Minute)
	problem := func(status int, fields string) testmodel.Reply {
		return testmodel.Reply{Status: status, Body: `{"type":"error","error":{` + fields + `}}`}
	}
	inBeijing := reset.In(time.FixedZone("", 8*60*60)).Format(time.DateTime)
	for name, c := range map[string]struct {
		cli   string
		reply testmodel.Reply
	}{
		"Z.AI":        {"claude", problem(429, `"code":"1308","message":"Usage limit reached for 5 hour. Your limit will reset at `+inBeijing+`"`)},
		"the Console": {"claude", problem(400, `"type":"invalid_request_error","message":"You have reached your specified API usage limits. You will regain access on `+reset.UTC().Format("2006-01-02 at 15:04")+` UTC."`)},
		"ChatGPT":     {"codex", problem(429, fmt.Sprintf(`"type":"usage_limit_reached","resets_at":%d`, reset.Unix()-1))},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newPlanHolder(t, c.cli, &mockPlan{}, &mockPlan{})
			if c.cli == "claude" { // those limits are a key's
				u.Setenv("ANTHROPIC_API_KEY", keyOf("shell"))
			}
			u.Setenv("CLAUDE_CODE_MAX_RETRIES", "0")
			u.Setenv("TZ", "UTC")
			var asked atomic.Int32
			u.mock.Model.SetScript(func(r testmodel.Request) testmodel.Reply {
				if asked.Add(1) == 1 {
					return c.reply
				}
				return stepper(r)
			})
			u.hmz(0, []string{c.cli + ": spent ("}, "exec", "-f", "once", "-a", c.cli, "--fallback", c.cli+"@two", "work takes 0 steps")
			u.hmz(0, []string{"limited until " + reset.UTC().Format("Mon 15:04:05")}, "account", "list", c.cli)
		})
	}
}

// The server rejects the first turn's answer from then on, as a second account does the first one's reasoning.
func TestRealCLIsLeaveAConversationThatIsRejected(t *testing.T) {
	onBothSubscriptions(t, func(t *testing.T, cli string) {
		u := newPlanHolder(t, cli, &mockPlan{})
		u.mock.Model.SetScript(func(r testmodel.Request) testmodel.Reply {
			switch {
			case r.Said(testmodel.Assistant, "marmalade"):
				return testmodel.Reply{Status: 400, Body: `{"error":{"type":"invalid_request_error","code":"invalid_encrypted_content","message":"It could not be verified."}}`}
			case r.Said(testmodel.User, "<answer>\nmarmalade\n</answer>") && r.Said(testmodel.User, "Second."):
				return testmodel.Reply{Text: "told"}
			}
			return testmodel.Reply{Text: "marmalade"}
		})
		u.flow(`
    session = a.session()
    session.turn("First.")
    ctx.workspace.exec("test -e mended", check = True)
    return session.turn("Second.").text`)
		u.hmz(1, nil, "exec", "-f", "it", "-a", cli)
		u.Write("mended", "")
		u.hmz(0, []string{"could not be verified", "starting a new one from a transcript", "● told"}, "exec", "--resume")
	})
}

func TestAFailoverReportsEachPlacesError(t *testing.T) {
	t.Parallel()
	v := newVendor(t, "scripted@one", "scripted@two")
	v.model.SetScript(func(r testmodel.Request) testmodel.Reply {
		return testmodel.Reply{Status: 401, Text: "no entry for " + sayKey(r).Text}
	})
	ran := v.hmz(1, nil, "exec", "-f", "once", "-a", "scripted@one", "--fallback", "scripted@two", "MODEL<<hi>>")
	if want := "scripted@two: 401 no entry for two; before that, scripted@one: refused (401 no entry for one)"; !strings.Contains(ran.Stderr, want) {
		t.Errorf("it does not say %q:\n%s", want, ran.Stderr)
	}
}

func TestClaudeFinishesWhenOnlyASubagentsModelIsForbidden(t *testing.T) {
	t.Parallel()
	u := newPlanHolder(t, "claude")
	u.Setenv("ANTHROPIC_API_KEY", keyOf("shell"))
	var forbidden atomic.Bool
	u.mock.Model.SetScript(func(r testmodel.Request) testmodel.Reply {
		switch {
		case strings.Contains(r.Model, "haiku"):
			forbidden.Store(true)
			return testmodel.Reply{Status: 403, Text: "This key may not use that model."}
		case r.Said(testmodel.ToolResult, ""):
			return testmodel.Reply{Text: "finished alone"}
		}
		return testmodel.Reply{Call: &testmodel.Call{Name: "Agent", Arguments: []byte(`{"description":"look","prompt":"Look.","model":"haiku","run_in_background":false}`)}}
	})
	u.hmz(0, []string{"finished alone"}, "exec", "-f", "once", "-a", "claude", "Delegate.")
	if !forbidden.Load() {
		t.Error("no sub-agent asked")
	}
}
