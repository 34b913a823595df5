package agent

import (
	"fmt"
	"strconv"
	"strings"
)

// directive returns what makes the step of that name, or nil.
func directive(name string) func(argument string) step {
	return map[string]func(string) step{
		"SAY":      say,
		"RUN":      run,
		"ASK":      ask,
		"TOOL":     useTool,
		"DELEGATE": delegate,
		"MODEL":    consult,
		"FAIL":     fail,
		"HANG":     numeric(sleep),
		"EVENTS":   numeric(chatter),
		"BIG":      numeric(sayBytes),
		"EXIT":     numeric(exit),
		"HISTORY":  func(string) step { return sayHistory },
	}[name]
}

// obey returns a step for each NAME<<argument>> in the prompt, or else an echo.
func obey(prompt string) []step {
	var steps []step
	for rest := prompt; ; {
		before, after, opened := strings.Cut(rest, "<<")
		if !opened {
			break
		}
		rest = after
		name := before[len(strings.TrimRight(before, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")):]
		if makeStep := directive(name); makeStep != nil {
			argument, tail, closed := strings.Cut(after, ">>")
			if !closed {
				break
			}
			steps = append(steps, makeStep(argument))
			rest = tail
		}
	}
	if steps == nil {
		return []step{say(prompt)}
	}
	return steps
}

// unescape turns square brackets into the angle brackets of an inner directive,
// which would have ended the outer one.
func unescape(text string) string { return strings.NewReplacer("[[", "<<", "]]", ">>").Replace(text) }

func numeric(makeStep func(float64) step) func(string) step {
	const most = 1 << 30
	return func(argument string) step {
		if n, err := strconv.ParseFloat(strings.TrimSpace(argument), 64); err == nil && n >= 0 && n <= most {
			return makeStep(n)
		}
		return func(*turn) error { return fmt.Errorf("<<%s>> is not a number from 0 to %d", argument, most) }
	}
}
