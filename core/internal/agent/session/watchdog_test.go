package session

import (
	"testing"
	"testing/synctest"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

func TestWatchdog(t *testing.T) {
	const window = time.Minute
	for name, c := range map[string]struct {
		cpuShare float64
		act      func(*watchdog)
		want     time.Duration
	}{
		"silent":       {act: func(*watchdog) {}, want: window},
		"idle timers":  {cpuShare: 0.01, act: func(*watchdog) {}, want: window},
		"busy":         {cpuShare: 1, act: func(*watchdog) {}, want: 5 * window},
		"speaks early": {act: func(w *watchdog) { time.Sleep(10 * time.Second); w.heard() }, want: 10*time.Second + window},
		"speaks late":  {act: func(w *watchdog) { time.Sleep(50 * time.Second); w.heard() }, want: 50*time.Second + window},
		"asks":         {act: func(w *watchdog) { defer w.pause()(); time.Sleep(time.Hour + time.Second) }, want: time.Hour + time.Second + window},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, bitten := time.Now(), make(chan error, 1)
			cpuTime := func() time.Duration { return time.Duration(c.cpuShare * float64(time.Since(began))) }
			w := startWatchdog(window, cpuTime, func(string) {}, func(err error) { bitten <- err })
			c.act(w)
			if err := <-bitten; failure.KindOf(err) != failure.Timeout || time.Since(began) != c.want {
				t.Errorf("%s: %v after %s, want %s", name, err, time.Since(began), c.want)
			}
		})
	}
}

func TestSilenceAllowed(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"": 360 * time.Second, "soon": 360 * time.Second, "NaN": 360 * time.Second,
		"1.5": 1500 * time.Millisecond, "0": 0, "-1": 0, "inf": 0,
	} {
		t.Setenv("HUMANIZE_WATCHDOG", value)
		if got := silenceAllowed(plugin.Manifest{WatchdogSeconds: 360}); got != want {
			t.Errorf("%q: got %s, want %s", value, got, want)
		}
	}
}
