package trace

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/fsutil/filesync"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
)

// longKey is how much to drop from the end of a text that the adapter has cut. The cut may have left half a key, which no mask finds.
const longKey = 256

var errNoLogs = errors.New("its logs are missing")

// A logReader has the adapters turn their CLIs' logs into spans.
type logReader struct {
	*builder
	pool    adapter.Pool
	found   map[string]adapter.Listing // by CLI; Err says why it cannot trace
	masker  *secret.Masker
	joined  map[string]string // by each folder of the epic, one that has its logs whole
	removes []func()
	reasons map[string]int // how many sessions fell back for each
}

// readLogs puts what the logs say in place of what the events do.
func (b *builder) readLogs() {
	r := &logReader{builder: b, found: map[string]adapter.Listing{}, joined: map[string]string{}, reasons: map[string]int{}}
	defer r.close()
	tried := map[*session]bool{}
	for _, o := range slices.Backward(b.summary.Sessions) { // if a session moved between accounts, its last home has all of it
		s := b.session(o.Role, o.CLI, o.Session, "")
		if tried[s] || b.ctx.Err() != nil {
			continue
		}
		tried[s] = true
		if err := r.read(s, o); err != nil && len(s.turns)+len(s.details) > 0 {
			r.reasons[o.CLI+": "+label(secret.HideKeys(err.Error()))]++
		}
	}
	for reason, count := range r.reasons {
		b.report.FromEvents = append(b.report.FromEvents, fmt.Sprintf("%s (sessions: %d)", reason, count))
	}
	slices.Sort(b.report.FromEvents)
}

func (r *logReader) close() {
	r.pool.Close()
	for _, remove := range r.removes {
		remove()
	}
}

// join returns a folder with the logs that the epic keeps in dir, where some may be in pieces.
func (r *logReader) join(dir string) (string, error) {
	if r.joined[dir] == "" {
		joined, remove, err := filesync.Joined(dir)
		if err != nil {
			return "", err
		}
		r.joined[dir] = joined
		r.removes = append(r.removes, remove)
	}
	return r.joined[dir], nil
}

func (r *logReader) read(s *session, o epic.Opened) error {
	tracer, err := r.tracer(o.CLI)
	if err != nil {
		return err
	}
	homes := []string{o.Where}
	if r.summary.EndedAt.IsZero() && o.Home != "" && o.Home != o.Where {
		homes = []string{o.Home, o.Where} // try the CLI's home first, since the epic's copy lacks the running turn
	}
	for _, home := range homes {
		if err = r.readIn(tracer, home, s); !errors.Is(err, errNoLogs) {
			break
		}
	}
	return err
}

func (r *logReader) tracer(cli string) (*client.Adapter, error) {
	listing, known := r.found[cli]
	if !known {
		var err error
		listing, err = r.find(cli)
		listing.Err = err
		r.found[cli] = listing
	}
	if listing.Err != nil {
		return nil, listing.Err
	}
	running, err := r.pool.Get(r.ctx, listing)
	listing.Err = err
	if err != nil { // remember the failure, so as not to wait for it for each session
		r.found[cli] = listing
	}
	return running, err
}

func (r *logReader) find(cli string) (adapter.Listing, error) {
	if i := slices.IndexFunc(r.summary.Began.Agents, func(a epic.FilledRole) bool { return a.CLI == cli }); i >= 0 {
		cli = cmp.Or(r.summary.Began.Agents[i].Adapter, cli)
	}
	lock, err := settings.LoadLock(r.summary.Began.Workspace)
	if err != nil {
		return adapter.Listing{}, err
	}
	listing, err := adapter.Finder{Lock: lock}.Alone(r.ctx, cli)
	if err == nil && !listing.Manifest.Can(plugin.CanTrace) {
		err = errors.New("its adapter reads no logs")
	}
	return listing, err
}

// readIn takes the logs in a CLI's home, or with a relative path in the epic's copy of one.
func (r *logReader) readIn(tracer *client.Adapter, home string, s *session) error {
	outside := filepath.IsAbs(home)
	if !outside {
		var err error
		if home, err = r.join(filepath.Join(r.summary.Dir, filepath.Clean("/"+home))); err != nil {
			return err
		}
	} else if r.masker == nil {
		masker, err := account.Masker()
		if err != nil {
			return fmt.Errorf("its logs cannot be masked: %w", err)
		}
		journal.LearnSecrets(masker, r.summary)
		r.masker = &masker
	}
	told := activity{source: "logs"}
	skipped, err := tracer.Trace(r.ctx, home, s.id, func(span plugin.Span) {
		earlier := r.summary.Began.PickedUp != "" && span.Start.Before(r.summary.BeganAt)
		later := outside && span.Start.After(r.last)
		if earlier || later { // it belongs to another epic that shares this conversation
			return
		}
		if outside {
			span.Name, span.Text = r.mask(span.Name), r.mask(span.Text)
		}
		told.take(span)
	})
	if err != nil && failure.KindOf(err) != failure.NotFound {
		return err
	}
	r.report.Skipped += skipped
	if len(told.details) == 0 {
		return errNoLogs
	}
	s.adopt(told)
	return nil
}

func (r *logReader) mask(text string) string {
	text = r.masker.Text(text)
	if len(text) > plugin.MaxSpanText-utf8.UTFMax {
		text = cut(text, plugin.MaxSpanText-longKey)
	}
	return secret.HideKeys(text)
}

// take adds a span from a CLI's log. It skips the log's turns, since hmz's events say more about them.
func (s *activity) take(span plugin.Span) {
	bar := newSlice("", span.Name, span.Start, args{}).finish(span.End)
	if span.Failed {
		bar.Args.Error = "failed"
	}
	switch span.Kind {
	case plugin.SpanLLM:
		bar.Cat, bar.Args.Model = catLLM, bar.Name
		if span.Usage != nil {
			u := span.Usage
			bar.Args.Usage = &event.Usage{Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Reasoning: u.Reasoning, Cost: u.Cost}
		}
	case plugin.SpanTool:
		bar.Cat, bar.Args.Tool, bar.Args.Input = catTool, bar.Name, clip(span.Text)
	case plugin.SpanMessage:
		bar.Cat, bar.Args.Text = catMessage, clip(span.Text)
	case plugin.SpanSubagent:
		bar.Cat, bar.Args.Prompt = catSession, clip(span.Text)
		s.subagents = append(s.subagents, subagent{id: span.Whose, whole: bar})
		return
	default:
		return
	}
	s.details = append(s.details, detail{bar, span.Whose})
}
