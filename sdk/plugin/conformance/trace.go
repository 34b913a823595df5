package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/testmodel"
)

// logPatience allows for a CLI that writes its log a while after the turn.
const logPatience = 3 * time.Second

// A diary is what the suite has asked of a conversation since it began or was forked.
type diary struct {
	before   testmodel.Tokens // what the model had served by then
	prompts  []string
	commands []string
}

func (d *diary) note(prompt string) {
	d.prompts = append(d.prompts, prompt)
	for _, rest := range strings.Split(prompt, "RUN<<")[1:] {
		command, _, _ := strings.Cut(rest, ">>")
		d.commands = append(d.commands, command)
	}
}

// traces checks the trace against the turns that have been taken so far.
func (s *stage) traces(ctx context.Context) (err error) {
	if s.session == nil {
		return skip("there is no conversation to trace")
	}
	eventually(logPatience, func() bool {
		var spans []plugin.Span
		spans, _, err = s.session.Trace(ctx)
		if err == nil {
			err = s.wantSpans(spans)
		}
		return err == nil
	})
	return err
}

func (s *stage) tracesFork(ctx context.Context) error {
	if !s.manifest.Can(plugin.CanFork) {
		return skip(fmt.Sprintf("the manifest does not declare %q", plugin.CanFork))
	}
	return s.traces(ctx)
}

func (s *stage) wantSpans(spans []plugin.Span) error {
	texts := map[plugin.SpanKind][]string{}
	var used testmodel.Tokens
	for _, span := range spans {
		if span.Start.Before(s.began.Truncate(time.Second)) || span.End.Before(span.Start) || span.End.After(time.Now()) {
			return fmt.Errorf("a %s span lasts from %s to %s, which is not within this test", span.Kind, span.Start, span.End)
		}
		texts[span.Kind] = append(texts[span.Kind], span.Text)
		if u := span.Usage; u != nil {
			used.Input, used.Output = used.Input+u.Input+u.CacheRead+u.CacheWrite, used.Output+u.Output
		}
	}
	if got := texts[plugin.SpanTool]; !slices.EqualFunc(got, s.diary.commands, strings.Contains) {
		return fmt.Errorf("the trace has the tool calls %.200q; want those of %q, in order", got, s.diary.commands)
	}
	if got := texts[plugin.SpanTurn]; len(got) != len(s.diary.prompts) {
		return fmt.Errorf("the trace has the turns %.200q; want %q", got, s.diary.prompts)
	}
	if !s.modelled || !s.manifest.Can(plugin.CanCount) {
		return nil
	}
	// As in wantUsage, the CLI may have asked for more, such as a title.
	answers, now := int64(len(s.diary.prompts)+len(s.diary.commands)), s.model.Tokens()
	served := testmodel.Tokens{Input: now.Input - s.diary.before.Input, Output: now.Output - s.diary.before.Output}
	if !within(used, answers, served) {
		return fmt.Errorf("the trace has %d input and %d output tokens; the model served %d and %d", used.Input, used.Output, served.Input, served.Output)
	}
	return nil
}
