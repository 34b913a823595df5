package budget

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"hmz.local/sdk/plugin/failure"
)

func TestSpendingCountsAgainstEveryMeterAbove(t *testing.T) {
	run := NewMeter(nil, "run", Limits{Cost: new(1.0)})
	for i := range 10 {
		turn := NewMeter(run, "turn", Limits{OutputTokens: new(int64(5))})
		if err := turn.Check(); err != nil {
			t.Fatalf("turn %d: %v", i, err)
		}
		turn.Add(0.1, 5)
		if err := turn.Check(); failure.KindOf(err) != failure.Budget || run.Raised(err) != (i == 9) {
			t.Fatalf("after turn %d: %v", i, err)
		}
	}
}

func TestOnlyAHardLimitCutsATurn(t *testing.T) {
	for _, hard := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			run := NewMeter(nil, "run", Limits{OutputTokens: new(int64(5)), Hard: hard})
			turn := NewMeter(run, "turn", Limits{})
			ctx, release := turn.GuardTurn(t.Context())
			defer release()
			turn.Add(0, 5)
			synctest.Wait()
			if run.Raised(context.Cause(ctx)) != hard {
				t.Errorf("hard %v: the turn's context has %v", hard, context.Cause(ctx))
			}
		})
	}
}

func TestTimeDoesNotCountWhilePaused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, run := time.Now(), NewMeter(nil, "run", Limits{Duration: new(time.Minute)})
		ctx, release := run.GuardTime(t.Context())
		defer release()
		time.Sleep(20 * time.Second)
		resume := NewMeter(run, "turn", Limits{}).Pause()
		time.Sleep(time.Hour)
		resume()
		<-ctx.Done()
		if took := time.Since(began); took != time.Hour+time.Minute || run.Elapsed() != time.Minute || !run.Raised(run.Check()) {
			t.Errorf("the time was up after %s, with %s counted", took, run.Elapsed())
		}
	})
}
