package plan

import (
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/sdk/plugin"
)

func TestNextReset(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	now := time.Now().Round(0)
	account := func(name string, short float64, left time.Duration, week float64) quota.Consumer {
		payer := quota.Payer{CLI: "cli", Account: name}
		err := payer.Record(quota.NewReading(plugin.Quota{Windows: []plugin.Window{
			{Length: 5 * time.Hour, Used: short, ResetAt: now.Add(left)}, {Length: plugin.Week, Used: week, ResetAt: now.Add(72 * time.Hour)},
		}}, now))
		if err != nil {
			t.Fatal(err)
		}
		return quota.Consumer{Payer: payer}
	}
	fresh, half := account("fresh", 0, time.Hour, 0.4), account("half", 0.5, 4*time.Hour, 0.85)
	full, spent := account("full", 1, 2*time.Hour, 0.5), account("spent", 0.1, time.Hour, 1)
	unknown := quota.Consumer{Payer: quota.Payer{CLI: "cli"}}
	for name, c := range map[string]struct {
		accounts []quota.Consumer
		reserve  float64
		wait     time.Duration
	}{
		"an unused window is no reason to wait": {accounts: []quota.Consumer{fresh, unknown}},
		"a window that is in use":               {accounts: []quota.Consumer{fresh, half, unknown}, wait: 4 * time.Hour},
		"a limit comes before a later window":   {accounts: []quota.Consumer{half, full}, wait: 2 * time.Hour},
		"the last limit":                        {accounts: []quota.Consumer{spent, full}, wait: 72 * time.Hour},
		"a reserve is a limit":                  {accounts: []quota.Consumer{half}, reserve: 0.2, wait: 72 * time.Hour},
	} {
		start, err := nextReset(c.accounts, c.reserve, now)
		if err != nil || max(0, start.At.Sub(now)) != c.wait {
			t.Errorf("%s: it starts on %v (%v), want after %v", name, start, err, c.wait)
		}
	}
	if _, err := nextReset([]quota.Consumer{unknown, unknown}, 0, now); err == nil || !strings.Contains(err.Error(), "no reset of cli@local is known") {
		t.Errorf("with nothing known: %v", err)
	}
}
