package account

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
)

// A context's size, in tokens, is plausible only between these.
const (
	leastContext = 256
	mostContext  = 100_000_000
)

// SetContext sets how many tokens the account's models hold, from a text such as 32768 or 64k. "" clears it.
func (a *Account) SetContext(m plugin.Manifest, text string) error {
	if text == "" {
		a.Context = 0
		return nil
	}
	if !m.Context.CanTell() {
		return fmt.Errorf("hmz knows no way to tell %s the size of a context; leave out --context, and give it in the CLI's own settings", a.CLI)
	}
	digits := strings.ToLower(strings.TrimSpace(text))
	if thousands, short := strings.CutSuffix(digits, "k"); short {
		digits = thousands + "000"
	}
	tokens, err := strconv.Atoi(digits)
	if err != nil || tokens < leastContext || tokens > mostContext {
		return fmt.Errorf("--context %.40q is no size of a context; give from %d to %d tokens, such as 32768 or 64k", text, leastContext, mostContext)
	}
	a.Context = tokens
	return nil
}

// A contextSize is the size that an account states, or 0. The copies of one launch share it.
type contextSize struct {
	stated int
	told   sync.Map // the notes that the user has been given
}

// WithContext returns the launch with the variables and arguments that tell the CLI how many
// tokens the model holds. Unless the account states that, it asks a local server on every call,
// since the server may have reloaded the model. here says that the CLI runs on this machine.
// tell is given each note only once.
func (l Launch) WithContext(ctx context.Context, listing adapter.Listing, model string, here bool, tell func(string)) Launch {
	how := listing.Manifest.Context
	if l.context == nil || !how.CanTell() {
		return l
	}
	tokens := l.context.stated
	note := ""
	byVariable := settings.Environ(l.Vars)[how.Variable] != ""
	// To a CLI that goes direct from another machine, a local address means another server.
	if tokens == 0 && !byVariable && l.server != nil && isLocal(l.server.URL) && (here || l.Upstream != nil) {
		var known bool
		tokens, known = servedContext(ctx, *l.server, model)
		if known || l.server.Key == "" { // an unknown server with a key may be a proxy for a model that the CLI knows
			note = l.contextNote(listing, cmp.Or(model, "its model"), tokens)
		}
	}
	if _, told := l.context.told.LoadOrStore(note, true); !told && note != "" && ctx.Err() == nil {
		tell(note)
	}
	if tokens == 0 {
		return l
	}
	return l.sized(how, tokens)
}

func (l Launch) sized(how plugin.ContextSize, tokens int) Launch {
	const answersShare = 8 // an answer may take an eighth of the context
	answer := tokens / answersShare
	if how.AnswerVariable != "" && answer < how.Answer && settings.Environ(l.Vars)[how.AnswerVariable] == "" {
		l.Vars = append(slices.Clip(l.Vars), how.AnswerVariable+"="+strconv.Itoa(answer))
	}
	size := strconv.Itoa(tokens)
	if how.Variable != "" {
		l.Vars = append(slices.Clip(l.Vars), how.Variable+"="+size)
	}
	for _, arg := range how.Args {
		l.Args = append(slices.Clip(l.Args), strings.ReplaceAll(arg, plugin.TokensPlaceholder, size))
	}
	return l
}

func (l Launch) contextNote(listing adapter.Listing, model string, tokens int) string {
	host, least := l.server.Host(), listing.Manifest.Context.Least
	switch {
	case tokens == 0:
		return fmt.Sprintf("%s does not say how many tokens %s holds, so %s may overrun it; load the model first, or state the size with `hmz account update %[3]s@%[4]s --context TOKENS`",
			host, model, listing.Name, l.Name)
	case tokens < least:
		return fmt.Sprintf("%s serves %s with a context of only %d tokens, and %s needs about %d; raise it in the server's settings", host, model, tokens, listing.Name, least)
	}
	return fmt.Sprintf("%s serves %s with a context of %d tokens, which %s keeps to", host, model, tokens, listing.Name)
}
