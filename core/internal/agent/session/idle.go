package session

import (
	"slices"
	"sync"
	"time"
)

const (
	// maxIdle is how many idle sessions keep their processes, plus one for each running
	// turn. So sessions that take turns with each other do not start their CLIs again.
	maxIdle = 4
	// maxIdleTime is how long an idle session keeps its processes.
	maxIdleTime = 5 * time.Minute
	// maxWithJobs is how many more sessions keep their processes, because they have background jobs.
	maxWithJobs = 16
	// maxParking holds back a loop that makes sessions faster than their CLIs exit.
	maxParking = 2
)

// A parker is a session that can give up its processes between turns.
type parker interface {
	jobs() []string
	// park ends the processes, and those jobs with them. The next turn resumes the conversation in new ones.
	park(jobs []string)
}

// An idlePool parks the sessions that have been idle longest. It is safe for concurrent use.
type idlePool struct {
	parking chan struct{} // has a value for each eviction that is under way

	mu       sync.Mutex // guards the rest
	turns    int        // how many are running
	idle     map[parker]*idleSession
	queue    []*idleSession // those that count against maxIdle, oldest first
	withJobs map[*idleSession]bool
}

// An idleSession is one stay of a session in the pool.
type idleSession struct {
	parker
	timer *time.Timer

	lock chan struct{} // full while the pool works on the session; taken before the pool's mutex
	over bool          // the session has been parked, or claimed
}

func newIdlePool() *idlePool {
	return &idlePool{parking: make(chan struct{}, maxParking), idle: map[parker]*idleSession{}, withJobs: map[*idleSession]bool{}}
}

// beginTurn claims a session for a turn.
func (p *idlePool) beginTurn(session parker) {
	p.mu.Lock()
	p.turns++
	p.mu.Unlock()
	p.claim(session)
}

// claim takes a session out of the pool. If it is being parked, claim waits for that.
func (p *idlePool) claim(session parker) {
	p.mu.Lock()
	stay := p.idle[session]
	p.mu.Unlock()
	if stay == nil {
		return
	}
	stay.lock <- struct{}{}
	defer func() { <-stay.lock }()
	p.remove(stay)
}

// endTurn hands a session to the pool, if it is parkable, and parks others to make room.
func (p *idlePool) endTurn(session parker, parkable bool) {
	p.mu.Lock()
	p.turns--
	if parkable {
		stay := &idleSession{parker: session, lock: make(chan struct{}, 1)}
		stay.timer = time.AfterFunc(maxIdleTime, func() { p.evict(stay) })
		p.idle[session] = stay
		p.queue = append(p.queue, stay)
	}
	excess := max(0, len(p.queue)-maxIdle-p.turns)
	oldest := slices.Clone(p.queue[:excess])
	p.queue = slices.Delete(p.queue, 0, excess)
	p.mu.Unlock()

	for _, stay := range oldest {
		p.parking <- struct{}{}
		go func() {
			p.evict(stay)
			<-p.parking
		}()
	}
}

// evict parks a session, unless it has background jobs and there is room for one that has.
func (p *idlePool) evict(stay *idleSession) {
	stay.lock <- struct{}{}
	defer func() { <-stay.lock }()
	if stay.over {
		return
	}
	jobs := stay.jobs()
	if len(jobs) > 0 && p.keepForJobs(stay) {
		return
	}
	stay.park(jobs)
	p.remove(stay)
}

// keepForJobs reports whether one more session may keep its jobs. If so, it is looked at again after maxIdleTime.
func (p *idlePool) keepForJobs(stay *idleSession) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.withJobs[stay] && len(p.withJobs) == maxWithJobs {
		return false
	}
	p.withJobs[stay] = true
	p.dequeue(stay)
	stay.timer.Reset(maxIdleTime)
	return true
}

// remove runs with stay.lock held.
func (p *idlePool) remove(stay *idleSession) {
	p.mu.Lock()
	defer p.mu.Unlock()
	stay.over = true
	stay.timer.Stop()
	delete(p.idle, stay.parker)
	delete(p.withJobs, stay)
	p.dequeue(stay)
}

// dequeue runs with p.mu held.
func (p *idlePool) dequeue(stay *idleSession) {
	p.queue = slices.DeleteFunc(p.queue, func(other *idleSession) bool { return other == stay })
}
