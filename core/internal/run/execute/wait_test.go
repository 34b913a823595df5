package execute

import (
	"testing"
	"testing/synctest"
	"time"
)

// The bubble's clock stands for the timers' own, from which the wall clock jumps away after a minute.
func TestTheWaitFollowsTheWallClock(t *testing.T) {
	for jump, want := range map[time.Duration]time.Duration{
		0: 8 * time.Hour, 5 * time.Hour: 3 * time.Hour, 20 * time.Hour: time.Minute, -time.Hour: 9 * time.Hour,
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			wall := func() time.Time {
				if time.Since(began) >= time.Minute {
					return time.Now().Add(jump)
				}
				return time.Now()
			}
			if !sleepUntil(t.Context(), began.Add(8*time.Hour), wall) || time.Since(began) != want {
				t.Errorf("with a jump of %v it waited %v, want %v", jump, time.Since(began), want)
			}
		})
	}
}
