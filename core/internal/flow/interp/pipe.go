package interp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hmz.local/core/internal/flow/runner"
	"hmz.local/sdk/plugin/failure"
	contract "hmz.local/sdk/plugin/runner"
)

const (
	// How long a runner may compute without a word. One in lock step has nothing else to do, so it gets less.
	lockStepPatience = 30 * time.Second
	freePatience     = 5 * time.Minute
	// maxUnread is how many bytes may wait for a runner to read them.
	maxUnread = 4 * contract.MaxMessage
)

// A pipe carries messages to and from a runner's process. Its goroutines do all the blocking, so that a
// runner which does not read or write cannot hold up the run.
type pipe struct {
	inbox chan delivery
	rung  chan struct{} // gets a value when there is something in the inbox

	process runner.Process
	end     func() error
	closed  chan struct{}

	exchanges atomic.Int64 // grows whenever the runner shows that it is not spinning
	awaited   atomic.Bool  // a runner in lock step owes its response

	mu      sync.Mutex
	unsent  []byte
	pending chan struct{} // gets a value when unsent has grown
}

// A delivery is a message, or the reason why no more will come.
type delivery struct {
	contract.Message
	fault *failure.Error
}

func openPipe(process runner.Process, lockStep bool) *pipe {
	p := &pipe{
		process: process, end: sync.OnceValue(process.Close), closed: make(chan struct{}),
		inbox: make(chan delivery, 16), rung: make(chan struct{}, 1), pending: make(chan struct{}, 1),
	}
	go p.read(lockStep)
	go p.write()
	go p.watch(lockStep)
	return p
}

// close ends the process. It may be called again.
func (p *pipe) close() {
	select {
	case <-p.closed:
	default:
		close(p.closed)
		_ = p.end() // how it ended has been delivered if it matters
		p.ring()
	}
}

func (p *pipe) ring() { nudge(p.rung) }

func nudge(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func (p *pipe) deliver(d delivery) bool {
	select {
	case p.inbox <- d:
		p.ring()
		return true
	case <-p.closed:
		return false
	}
}

func (p *pipe) read(lockStep bool) {
	lines := bufio.NewScanner(p.process)
	lines.Buffer(make([]byte, 64<<10), contract.MaxMessage+1)
	for lines.Scan() {
		var m contract.Message
		if err := json.Unmarshal(lines.Bytes(), &m); err != nil {
			p.deliver(delivery{fault: failure.New(failure.Failed, "wrote a line that is no message%s", quoted(lines.Bytes()))})
			return
		}
		if !lockStep || m.Type == contract.Idle {
			p.exchanges.Add(1)
		}
		if !p.deliver(delivery{Message: m}) {
			return
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		p.deliver(delivery{fault: failure.New(failure.Limit, "wrote a line of more than %d MiB; keep large data in files", contract.MaxMessage>>20)})
	} else if err := p.end(); err != nil {
		p.deliver(delivery{fault: failure.New(failure.Failed, "ended before its flow did: %v", err)})
	} else {
		p.deliver(delivery{fault: failure.New(failure.Failed, "ended before its flow did")})
	}
}

// quoted shows a short line. A long one is left out, because a secret that is cut in half could not be masked.
func quoted(line []byte) string {
	if len(line) > 200 {
		return ""
	}
	return ": " + strconv.Quote(string(line))
}

// encodeMessage returns a message as a line, which may be too long to send.
func encodeMessage(m contract.Message) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(m) // its values are valid JSON
	return line.Bytes()
}

// send queues a line, and reports whether there was room for it.
func (p *pipe) send(line []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.unsent) > maxUnread {
		return false
	}
	p.unsent = append(p.unsent, line...)
	nudge(p.pending)
	return true
}

func (p *pipe) write() {
	for {
		select {
		case <-p.pending:
		case <-p.closed:
			return
		}
		p.mu.Lock()
		lines := p.unsent
		p.unsent = nil
		p.mu.Unlock()
		if len(lines) > 0 {
			_, _ = p.process.Write(lines) // if the runner has gone, the reader tells how
		}
	}
}

// watch fails a runner that spins. It counts its own looks and not the clock, so the time for which hmz is suspended does not count.
func (p *pipe) watch(lockStep bool) {
	const looks = 30
	patience := patienceFor(lockStep)
	if patience == 0 {
		return
	}
	period := max(patience/looks, time.Millisecond)
	spins := p.awaited.Load
	if !lockStep {
		spins = burning(p.process, period)
	}
	ticks := time.Tick(period)
	for seen, silent := int64(0), 0; silent < looks; {
		select {
		case <-ticks:
		case <-p.closed:
			return
		}
		silent++
		if now := p.exchanges.Load(); !spins() || now != seen {
			seen = now
			silent = 0
		}
	}
	p.deliver(delivery{fault: failure.New(failure.Limit,
		"computed for %s without a turn, a command or another effect; is a loop missing its end? HUMANIZE_WATCHDOG sets the seconds allowed", patience)})
}

// burning returns a function that reports whether a process has used over a tenth of a core since the last call, a period ago.
func burning(process runner.Process, period time.Duration) func() bool {
	meter, measured := process.(interface{ Busy() time.Duration })
	var used time.Duration
	return func() bool {
		before := used
		if measured {
			used = meter.Busy()
		}
		return used-before > period/10
	}
}

// patienceFor returns how long a runner may spin, or 0 for no limit.
func patienceFor(lockStep bool) time.Duration {
	seconds, err := strconv.ParseFloat(strings.TrimSpace(os.Getenv("HUMANIZE_WATCHDOG")), 64)
	switch {
	case err == nil && (seconds <= 0 || seconds > math.MaxInt32):
		return 0
	case err == nil && !math.IsNaN(seconds):
		return time.Duration(seconds * float64(time.Second))
	case lockStep:
		return lockStepPatience
	}
	return freePatience
}
