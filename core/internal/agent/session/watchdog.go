package session

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

const (
	defaultSilence = 900 // seconds
	// maxReprieves is how many more windows a silent but busy CLI gets.
	maxReprieves = 4
	// busyShare is the part of one core above which a CLI counts as busy. An idle
	// runtime's timers use a little.
	busyShare = 0.1
)

// silenceAllowed returns how long a turn may be silent, or 0 for no limit.
func silenceAllowed(manifest plugin.Manifest) time.Duration {
	seconds, err := strconv.ParseFloat(strings.TrimSpace(os.Getenv("HUMANIZE_WATCHDOG")), 64)
	if err != nil || math.IsNaN(seconds) {
		seconds = cmp.Or(manifest.WatchdogSeconds, defaultSilence)
	}
	if seconds <= 0 || seconds > math.MaxInt32 {
		return 0
	}
	return time.Duration(seconds * float64(time.Second))
}

// A watchdog ends a turn that has been silent for a whole window.
type watchdog struct {
	window  time.Duration
	cpuTime func() time.Duration
	notice  func(string)
	cancel  func(error)

	mu        sync.Mutex // guards the fields below
	timer     *time.Timer
	lastHeard time.Time
	pauses    int
	reprieves int
	// The CPU time is first read halfway through a silence, since reading it
	// walks the machine's processes and most turns never get that far.
	sampledAt  time.Time
	sampledCPU time.Duration
}

func startWatchdog(window time.Duration, cpuTime func() time.Duration, notice func(string), cancel func(error)) *watchdog {
	w := &watchdog{window: window, cpuTime: cpuTime, notice: notice, cancel: cancel, lastHeard: time.Now()}
	if window > 0 {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.timer = time.AfterFunc(window/2, w.look)
	}
	return w
}

func (w *watchdog) heard() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastHeard = time.Now()
	w.reprieves = 0
	w.sampledAt = time.Time{}
}

// pause stops the clock until resume, which restarts it from zero.
func (w *watchdog) pause() (resume func()) {
	w.addPauses(1)
	return func() {
		w.heard()
		w.addPauses(-1)
	}
}

func (w *watchdog) addPauses(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pauses += n
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
}

func (w *watchdog) look() {
	switch silence, expired, reprieved := w.judge(); {
	case reprieved:
		w.notice(fmt.Sprintf("silent for %s but still using the CPU; waiting %s more", silence, w.window))
	case expired:
		w.notice(fmt.Sprintf("silent for %s; interrupting the turn", silence))
		w.cancel(failure.New(failure.Timeout, "the watchdog ended the turn after %s of silence; HUMANIZE_WATCHDOG sets the seconds allowed", silence))
	}
}

// judge says whether the window has run out, and whether a busy CLI gets another.
// It sets the timer for the next look, unless the turn must end.
func (w *watchdog) judge() (silence time.Duration, expired, reprieved bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil {
		return 0, false, false
	}
	if w.pauses > 0 {
		w.timer.Reset(w.window / 2)
		return 0, false, false
	}
	if quiet := time.Since(w.lastHeard); quiet < w.window/2 {
		w.timer.Reset(w.window/2 - quiet)
		return 0, false, false
	}
	lastAt, lastCPU := w.sampledAt, w.sampledCPU
	w.sampledAt, w.sampledCPU = time.Now(), w.cpuTime()
	if lastAt.IsZero() {
		w.timer.Reset(w.window / 2)
		return 0, false, false
	}
	silence = w.window * time.Duration(w.reprieves+1)
	busy := float64(w.sampledCPU-lastCPU) > busyShare*float64(w.sampledAt.Sub(lastAt))
	if !busy || w.reprieves == maxReprieves {
		return silence, true, false
	}
	w.reprieves++
	w.timer.Reset(w.window)
	return silence, true, true
}
