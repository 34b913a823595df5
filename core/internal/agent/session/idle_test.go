package session

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A fakeSession has plain fields, so that the race detector sees any use that the pool fails to order.
type fakeSession struct {
	live              atomic.Bool // the test looks at it at any time
	inTurn            bool
	running           []string
	starts, jobsEnded int
	parkedInTurn      bool
}

func (s *fakeSession) jobs() []string { return s.running }

func (s *fakeSession) park(jobs []string) {
	s.parkedInTurn = s.parkedInTurn || s.inTurn
	time.Sleep(time.Second)
	s.parkedInTurn = s.parkedInTurn || s.inTurn
	s.live.Store(false)
	s.jobsEnded += len(jobs)
}

func (s *fakeSession) turn(pool *idlePool, length time.Duration) {
	pool.beginTurn(s)
	s.inTurn = true
	if !s.live.Load() {
		s.live.Store(true)
		s.starts++
	}
	time.Sleep(length)
	s.inTurn = false
	pool.endTurn(s, true)
}

func pause(length time.Duration) {
	time.Sleep(length)
	synctest.Wait()
}

func countLive(sessions []fakeSession) (live int) {
	synctest.Wait()
	for i := range sessions {
		if sessions[i].live.Load() {
			live++
		}
	}
	return live
}

func closeAll(pool *idlePool, sessions []fakeSession) {
	for i := range sessions {
		pool.claim(&sessions[i])
	}
}

func TestALoopOfSessionsKeepsAFewProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, sessions := newIdlePool(), make([]fakeSession, 200)
		for i := range sessions {
			sessions[i].turn(pool, 0)
			if live := countLive(sessions); live > maxIdle+maxParking {
				t.Fatalf("%d processes after session %d", live, i)
			}
		}
		pause(time.Minute)
		if countLive(sessions) != maxIdle || countLive(sessions[200-maxIdle:]) != maxIdle {
			t.Errorf("%d processes; want those of the last %d sessions", countLive(sessions), maxIdle)
		}
		pause(maxIdleTime)
		if live := countLive(sessions); live != 0 {
			t.Errorf("%d processes outlast the idle time", live)
		}
	})
}

func TestPairsThatTakeTurnsKeepTheirProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, sessions := newIdlePool(), make([]fakeSession, 20)
		defer closeAll(pool, sessions)
		var pairs sync.WaitGroup
		end := time.Now().Add(time.Hour)
		for i := 0; i < len(sessions); i += 2 {
			pairs.Go(func() {
				time.Sleep(time.Duration(i) * time.Second)
				for round := 0; time.Now().Before(end); round++ {
					sessions[i+round%2].turn(pool, time.Minute)
				}
			})
		}
		pairs.Wait()
		pause(time.Minute)
		for i := range sessions {
			if sessions[i].starts != 1 {
				t.Errorf("session %d started its CLI %d times", i, sessions[i].starts)
			}
		}
	})
}

func TestBackgroundJobsKeepAProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, sessions := newIdlePool(), make([]fakeSession, maxWithJobs+1)
		defer closeAll(pool, sessions)
		for i := range sessions {
			sessions[i].running = []string{"server"}
			sessions[i].turn(pool, time.Second)
		}
		pause(time.Hour)
		if last := &sessions[maxWithJobs]; countLive(sessions) != maxWithJobs || last.live.Load() || last.jobsEnded != 1 {
			t.Errorf("%d processes, and the last session is %+v; want only that one parked, with a word on its jobs", countLive(sessions), last)
		}
		sessions[0].turn(pool, 0)
		pool.beginTurn(&sessions[1])
		sessions[1].running = nil
		pool.endTurn(&sessions[1], true)
		pause(2 * maxIdleTime)
		if sessions[0].starts != 1 || !sessions[0].live.Load() || sessions[1].live.Load() {
			t.Errorf("with jobs: %+v; without: %+v", &sessions[0], &sessions[1])
		}
	})
}

func TestNoSessionIsParkedInATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, sessions := newIdlePool(), make([]fakeSession, 40)
		var branches sync.WaitGroup
		for i := range sessions {
			branches.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(i)))
				for range 50 {
					sessions[i].turn(pool, time.Duration(random.IntN(3))*time.Second)
					time.Sleep([]time.Duration{0, time.Second, time.Minute, maxIdleTime}[random.IntN(4)])
				}
				pool.claim(&sessions[i])
			})
		}
		branches.Wait()
		for i := range sessions {
			if s := &sessions[i]; s.parkedInTurn || s.starts < 2 {
				t.Errorf("session %d: %+v; want it parked, and only between turns", i, s)
			}
		}
		if len(pool.idle)+len(pool.queue)+pool.turns != 0 {
			t.Errorf("the pool still holds %d sessions, %d in its queue, and %d turns", len(pool.idle), len(pool.queue), pool.turns)
		}
	})
}
