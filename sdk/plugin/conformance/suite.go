package conformance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// checkPatience allows for a CLI's cold start on a busy machine.
const checkPatience = 90 * time.Second

// A check returns nil, a [skip], or what was wrong.
type check struct {
	name  string
	needs plugin.Capability // "" if every adapter must pass
	run   func(*stage, context.Context) error
}

// suite returns lanes that run side by side, each on a stage of its own. A CLI
// can take seconds to start, so a lane's checks share a process while it lasts.
func suite() [][]check {
	return [][]check{{
		{"answer", "", (*stage).answers},
		{"endpoint", "", (*stage).usesEndpoint},
		{"tool", "", (*stage).runsCommand},
		{"token", "", (*stage).keepsNoToken},
		{"memory", "", (*stage).remembers},
		{"usage", plugin.CanCount, (*stage).counts},
		{"cost", plugin.CanPrice, (*stage).prices},
		{"trace", plugin.CanTrace, (*stage).traces},
		{"rubbish", "", (*stage).skipsRubbish},
		{"huge-line", "", (*stage).readsHugeLine},
		{"unknown-request", "", (*stage).declinesUnknownRequest},
		{"slash", "", (*stage).takesSlashAsText},
		{"unasked", "", (*stage).failsUnasked},
		{"refused", "", (*stage).failsAsRefused},
		{"ask", plugin.CanAsk, (*stage).asks},
		{"steer", plugin.CanSteer, (*stage).steers},
		{"interrupt", plugin.CanInterrupt, (*stage).interruptsCommand},
		{"silence", plugin.CanInterrupt, (*stage).interruptsSilence},
		{"long-prompt", "", (*stage).takesLongPrompt},
		{"death", "", (*stage).reportsDeath},
		{"session-files", "", (*stage).namesSessionFiles},
		{"resume", plugin.CanResume, (*stage).resumes},
		{"broken-stream", "", (*stage).reportsBrokenStream},
		{"fork", plugin.CanFork, (*stage).forks},
		{"trace-fork", plugin.CanTrace, (*stage).tracesFork},
		{"schema", plugin.CanSchema, (*stage).holdsToSchema},
		{"veto", plugin.PreToolUse, (*stage).obeysVeto},
		{"permission", plugin.PermissionRequest, (*stage).asksPermission},
		{"mcp", plugin.CanMCP, (*stage).callsTool},
		{"skill", "", (*stage).findsSkill},
	}, {
		{"lost", plugin.CanResume, (*stage).failsAsLost},
	}, {
		{"handshake", "", (*stage).timesOutHandshake},
	}}
}

// A skip says why a check does not apply.
type skip string

func (s skip) Error() string { return string(s) }

// play runs a lane's checks in order. If the first does not pass it skips the rest, because the CLI may then be talking to some
// other model.
func (s *stage) play(ctx context.Context, lane []check) []Result {
	defer s.hangUp()
	results := make([]Result, len(lane))
	for i, c := range lane {
		began := time.Now()
		var err error
		switch {
		case i > 0 && results[0].Outcome != Passed:
			err = skip(fmt.Sprintf("the check %q did not pass", lane[0].name))
		case c.needs != "" && !s.manifest.Can(c.needs):
			err = skip(fmt.Sprintf("the manifest does not declare %q", c.needs))
		default:
			err = s.attempt(ctx, c)
		}
		results[i] = Result{Check: c.name, Outcome: Passed, Seconds: time.Since(began).Round(time.Millisecond).Seconds()}
		if _, skipped := errors.AsType[skip](err); skipped {
			results[i].Outcome, results[i].Detail = Skipped, err.Error()
		} else if err != nil {
			results[i].Outcome, results[i].Detail = Failed, err.Error()
		}
	}
	return results
}

func (s *stage) attempt(ctx context.Context, c check) error {
	ctx, cancel := context.WithTimeoutCause(ctx, checkPatience, fmt.Errorf("the check took over %s", checkPatience))
	defer cancel()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := c.run(s, ctx)
	// A generic manifest cannot know what each of its CLIs can do.
	if c.needs != "" && s.manifest.Generic && failure.KindOf(err) == failure.Unsupported {
		return skip(err.Error())
	}
	return err
}
