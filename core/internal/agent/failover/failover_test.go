package failover

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

func load(t *testing.T, fallbacks string) ([]settings.Fallback, error) {
	t.Helper()
	home := t.TempDir()
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("HUMANIZE_HOME", home)
	if err := os.WriteFile(filepath.Join(home, "settings.yaml"), []byte("fallbacks: "+fallbacks), 0o600); err != nil {
		t.Fatal(err)
	}
	user, err := settings.Load()
	if err != nil {
		return nil, err
	}
	return user.Fallbacks, nil
}

func chainOf(t *testing.T, fallbacks string, flags ...string) Chain {
	t.Helper()
	rules, err := load(t, fallbacks)
	flagged, flagErr := ParseFlags(flags)
	if err != nil || flagErr != nil {
		t.Fatal(err, flagErr)
	}
	chain := ChainFor(spec.Agent{Role: "r", CLI: "a", Account: "one", Model: "m", Effort: "high"}, rules, flagged["r"])
	for _, place := range chain.Places {
		chain.Consumers = append(chain.Consumers, quota.Consumer{Payer: quota.Payer{CLI: place.CLI, Account: place.Account}, Model: place.Model})
	}
	return chain
}

func TestChain(t *testing.T) {
	const rules = "[{spec: a@one, to: [b/x, a@two, a@one, a@two/m]}, {spec: a@two, to: [c]}]"
	for want, chain := range map[string]Chain{
		"[r=a@one/m:high r=a@two/m:high r=b/x]": chainOf(t, rules),
		"[r=a@one/m:high r=c r=d:low]":          chainOf(t, rules, "other=b,r=c,d:low"),
		"[r=a@one/m:high r=b]":                  chainOf(t, "[{spec: a@one, to: c}, {spec: a@one/m, to: b}, {spec: a@one/n, to: d}]"),
	} {
		if got := fmt.Sprint(chain.Places); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for text, want := range map[string]string{
		"{spec: a}": "is a list", "[{to: [b]}]": "needs spec", "[{spec: a, tries: -1}]": "from 0", "[{spec: a}, {spec: a}]": "keep one",
		"[{spec: a, policy: linaer}]": `"linear"`, "[{spec: a, too: [b]}]": `"to"`, "[{spec: a, to: ['@x']}]": "no CLI",
	} {
		if _, err := load(t, text); !strings.Contains(fmt.Sprint(err), "settings.yaml:1: ") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestCourse(t *testing.T) {
	const three = "[{spec: a@one, to: [a@two, b], policy: linear}]"
	for _, row := range []struct{ rules, failures, want string }{
		{"[]", "refused", "0 end"},
		{"[{spec: a@one, tries: 5}]", "refused", "0 end"},
		{"[]", "throttled throttled spent throttled", "0 0+10s 0+20s 0+40s 0+1m20s"},
		{"[]", "spent@-1h spent@30000h", "0 0+10s 0+20s"},
		{"[{spec: a@one, timeout: 20}]", "throttled throttled throttled", "0 0+10s 0+20s end"},
		{"[]", "spent@5h spent@1h", "0 0+5h0m0s 0+1h0m0s"},
		{"[{spec: a@one, tries: 5, policy: fibonacci}]", "failed failed failed failed failed failed", "0 0+1s 0+1s 0+2s 0+3s 0+5s end"},
		{"[{spec: a@one, tries: 9, policy: exponential, timeout: 3}]", "killed killed killed", "0 0+1s 0+2s end"},
		{three, "dropped dropped refused retired", "0 0+1s 1 2 end"},
		{three, "throttled@3h throttled@1h throttled@2h refused", "0 1 2 1+1h0m0s 2+1h0m0s"},
		{three, "overflow", "0 end"},
		{three, "budget", "0 end"},
	} {
		course, now := chainOf(t, row.rules).Begin(0, Terms{}), time.Now()
		var got []string
		for _, step := range append([]string{""}, strings.Fields(row.failures)...) {
			var failed error
			if kind, after, limited := strings.Cut(step, "@"); limited {
				wait, _ := time.ParseDuration(after)
				failed = &failure.Error{Kind: failure.Kind(kind), ResetAt: now.Add(wait)}
			} else if kind != "" {
				failed = failure.New(failure.Kind(kind), "no")
			}
			move, err := course.Next(now, failed)
			if now = now.Add(move.Wait); err != nil {
				got = append(got, "end")
			} else {
				got = append(got, strings.TrimSuffix(fmt.Sprintf("%d+%s", move.Place, move.Wait), "+0s"))
			}
		}
		if strings.Join(got, " ") != row.want {
			t.Errorf("%s on %s: got %q, want %s", row.failures, row.rules, got, row.want)
		}
	}
}

func TestARestIsShared(t *testing.T) {
	chain := chainOf(t, "[{spec: a@one, to: a@two}]")
	chain.Consumers[0].Rest(quota.Rest{Until: time.Now().Add(time.Hour), All: true})
	if move, err := chain.Begin(0, Terms{}).Next(time.Now(), nil); err != nil || move.Place != 1 || !strings.Contains(move.Notice, "is resting") {
		t.Errorf("got %+v, %v", move, err)
	}
	quota.Forget("a", "one")
	if move, err := chain.Begin(0, Terms{}).Next(time.Now(), nil); err != nil || move != (Move{}) {
		t.Errorf("the account still rests: %+v, %v", move, err)
	}
}

// Whatever reset a limit names, the tries are few, and they end after about six hours unless the time is budgeted.
func TestNoResetGivesABusyLoopOrAnEndlessWait(t *testing.T) {
	for _, ahead := range []time.Duration{-time.Hour, 0, time.Millisecond, 5 * 365 * 24 * time.Hour} {
		for _, timed := range []bool{false, true} {
			var terms Terms
			if timed {
				terms.Deadline = time.Now().Add(100 * time.Hour)
			}
			course, began := chainOf(t, "[]").Begin(0, terms), time.Now()
			now, tries := began, 0
			var err error
			for ; err == nil && now.Sub(began) < 10*time.Hour; tries++ {
				var move Move
				move, err = course.Next(now, &failure.Error{Kind: failure.Spent, ResetAt: now.Add(ahead)})
				now = now.Add(move.Wait)
			}
			if took := now.Sub(began); tries > 80 || took < 6*time.Hour || (err == nil) != timed || !timed && took > 7*time.Hour {
				t.Errorf("a reset %s ahead, timed %v: %d tries in %s, then %v", ahead, timed, tries, took, err)
			}
		}
	}
}

func TestANewSessionGoesWhereThereIsRoom(t *testing.T) {
	for _, row := range []struct {
		used    float64
		terms   Terms
		metered bool
		want    int
	}{
		{0.9, Terms{Fresh: true}, false, 0},
		{0.97, Terms{Fresh: true}, false, 1},
		{0.97, Terms{Fresh: true}, true, 0},
		{0.97, Terms{}, false, 0},
		{0.77, Terms{Fresh: true, Reserve: 0.2}, false, 1},
		{0.8, Terms{Reserve: 0.2}, true, 1},
		{1, Terms{}, true, 1},
	} {
		chain, now := chainOf(t, "[{spec: a@one, to: a@two}]"), time.Now()
		chain.Consumers[1].Metered = row.metered
		report := plugin.Quota{Windows: []plugin.Window{{Length: plugin.Week, Used: row.used, ResetAt: now.Add(time.Hour)}}}
		if err := chain.Consumers[0].Record(quota.NewReading(report, now)); err != nil {
			t.Fatal(err)
		}
		if move, err := chain.Begin(0, row.terms).Next(now, nil); err != nil || move.Place != row.want || move.Wait != 0 {
			t.Errorf("%+v: got %+v, %v", row, move, err)
		}
	}
}
