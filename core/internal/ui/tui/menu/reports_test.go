package menu_test

import (
	"testing"

	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/tui/menu"
)

func TestReportsNeedAChoice(t *testing.T) {
	w := newFixture(t)
	t.Setenv("HUMANIZE_SENTRY", "")
	open(t, menu.Settings(w.workspace, "reports")).sees("no server").misses("Yes")
	w.settings("sentry_dsn: https://key@errors.invalid/1\n")
	open(t, menu.Consent(crash.Current())).keys("yes", "enter")
	w.lacks("settings.yaml", "enable_sentry")
	open(t, menu.Consent(crash.Current())).choose("Yes")
	w.holds("settings.yaml", "enable_sentry: true")
	t.Setenv("HUMANIZE_SENTRY", "off")
	open(t, menu.Settings(w.workspace, "reports")).sees("HUMANIZE_SENTRY overrides", "says yes").choose("No").sees("Saved.")
	w.holds("settings.yaml", "enable_sentry: false")
}
