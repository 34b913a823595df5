package progress

import (
	"fmt"
	"time"
)

const (
	eraseLine = "\r\x1b[K"
	// A clock that wrapped in a narrow window could not be erased.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// drawClock queues the clock's line and sets a timer for its next second.
func (p *Printer) drawClock() {
	if !p.options.Clock || p.prompting || len(p.running) == 0 {
		return
	}
	oldest := p.running[0]
	elapsed := max(time.Since(oldest.since), 0)
	text := Dotted("✻ Working for "+Elapsed(elapsed.Truncate(time.Second)), oldest.label)
	if others := len(p.running) - 1; others > 0 {
		text += fmt.Sprintf(" and %d more", others)
	}
	p.write(wrapOff, p.paint(dim, text), wrapOn)
	p.clock = time.AfterFunc(time.Second-elapsed%time.Second, p.tick)
}

func (p *Printer) eraseClock() {
	if p.clock != nil {
		p.clock.Stop()
		p.clock = nil
		p.write(eraseLine)
	}
}

func (p *Printer) tick() { _ = p.Write(nil) }
