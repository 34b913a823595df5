package phone

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"hmz.local/core/internal/record/event"
)

const (
	// replyPrefix begins the topic that one question's buttons post to. They cannot post to the
	// user's topic, since a protected one would need the access token in the notification.
	replyPrefix = "hmz-reply-"
	codeLength  = 6
	maxListed   = 20 // options
	// maxOutage is how long a question that was sent may go without a subscription before the phone counts as out of reach.
	maxOutage = 10 * time.Minute
)

// A Reply is an answer from the phone.
type Reply struct {
	Option int    // from 1, if a button was tapped
	Text   string // otherwise
}

// An Asker is the run's side of one open question.
type Asker struct {
	// OnlyOptions says that Answer takes no words of the user's own.
	OnlyOptions bool
	// Answer gives the run a reply. Its error is shown on the phone.
	Answer func(Reply) error
	// Unreachable says that the question cannot be sent, or that no reply can be heard. It may be called more than once.
	Unreachable func()
}

// A question is one that is open on the phone.
type question struct {
	phone      *Phone
	asks       event.Event
	asker      Asker
	code       string // the one-time token
	replyTopic string

	heard    map[string]bool // the IDs of the replies so far, which each new subscription repeats
	answered bool
}

// Ask sends a question, which must be masked, and listens for replies until withdraw is called.
func (p *Phone) Ask(asks event.Event, asker Asker) (withdraw func()) {
	ctx, withdraw := context.WithCancel(p.ctx)
	q := &question{phone: p, asks: asks, asker: asker, code: newCode(), replyTopic: replyPrefix + randomName(), heard: map[string]bool{}}
	p.start(func() {
		if !q.send(ctx) {
			return
		}
		q.listen(ctx)
		<-ctx.Done()
		what, text := "has your answer", "Your reply to "+q.code+" has reached the run."
		if !q.answered {
			what, text = "no longer asks", "Question "+q.code+" was answered elsewhere or withdrawn. A reply now does nothing."
		}
		_ = p.server.publish(p.ctx, p.compose(silent, what, text)) // nothing depends on a receipt
	})
	return withdraw
}

// randomName returns 26 letters and digits, which hold 130 random bits.
func randomName() string { return strings.ToLower(rand.Text()) }

// newCode returns a token that is short enough to type, and has no characters that look alike.
func newCode() (code string) {
	for len(code) < codeLength {
		code += strings.NewReplacer("i", "", "l", "", "o", "").Replace(randomName())
	}
	return code[:codeLength]
}

// send tries for as long as the question is open, and reports whether the server has taken it.
func (q *question) send(ctx context.Context) bool {
	m := q.message()
	for failures := 1; ; failures++ {
		// A request is not cut off when the question closes, so that one that arrives also gets its receipt.
		err := q.phone.server.publish(q.phone.ctx, m)
		if err == nil {
			return true
		}
		if isFinal(err) || failures >= sendTries {
			q.phone.complain(err)
			q.asker.Unreachable()
		}
		if isFinal(err) || !q.phone.rest(ctx, failures) {
			return false
		}
	}
}

func (q *question) message() message {
	server := q.phone.server
	text, whole := prose(q.asks.Text, maxText)
	if server.HideText {
		text, whole = "A question waits.", false
	}
	var list []string
	var buttons []button
	for i, option := range q.asks.Options[:min(len(q.asks.Options), maxListed)] {
		number := strconv.Itoa(i + 1)
		name := label(option)
		if server.HideText {
			name = gap
		}
		list = append(list, number+". "+name)
		if name != option || name == "" {
			name = list[i] // two options may look alike once they are cut
			whole = false
		}
		if i < maxButtons {
			buttons = append(buttons, button{Action: "http", Label: name, URL: server.URL + "/" + q.replyTopic, Body: q.code + " " + number, Clear: true})
		}
	}
	paragraphs := []string{text}
	how := fmt.Sprintf("To answer, send %q and your answer to this topic.", q.code)
	if len(list) > 0 {
		paragraphs = append(paragraphs, strings.Join(list, "\n"))
		typed := "a number or your answer"
		if q.asker.OnlyOptions {
			typed = "a number"
		}
		how = fmt.Sprintf("To answer, tap a button, or send %q and %s to this topic.", q.code, typed)
	}
	if !whole || len(list) < len(q.asks.Options) {
		paragraphs = append(paragraphs, "Some of this question is left out. `hmz epic show` has all of it.")
	}
	m := q.phone.compose(urgent, "asks", append(paragraphs, how)...)
	m.Buttons = buttons
	return m
}

// listen subscribes again whenever the connection ends. Each subscription begins with all that the
// server has kept, so a reply that came in between two of them is not lost.
func (q *question) listen(ctx context.Context) {
	topics := []string{q.phone.server.Topic, q.replyTopic}
	lastOpen := time.Now()
	for failures := 0; ctx.Err() == nil; q.phone.rest(ctx, failures) {
		err := q.phone.server.subscribe(ctx, topics, q.hear)
		switch {
		case err == nil || ctx.Err() != nil:
			failures = 0
			lastOpen = time.Now()
		case errors.Is(err, refusal(http.StatusForbidden)) && len(topics) > 1:
			topics = topics[:1] // the server bars the buttons' topic, but a typed reply still works
		case isFinal(err):
			q.phone.complain(err)
			q.asker.Unreachable()
			return
		default:
			failures++
			if failures >= sendTries {
				q.phone.complain(err)
			}
			if failures >= sendTries && time.Since(lastOpen) > maxOutage {
				q.asker.Unreachable()
			}
		}
	}
}

// hear passes on a message that has this question's token. Other runs share the topic, so it ignores the rest.
func (q *question) hear(m message) {
	text, isReply := cutCode(m.Text, q.code)
	if m.Event != "message" || !isReply || q.answered || q.heard[m.ID] {
		return
	}
	q.heard[m.ID] = true
	reply := Reply{Text: text}
	if m.Topic == q.replyTopic {
		number, err := strconv.Atoi(text)
		if err != nil || number < 1 || number > len(q.asks.Options) {
			return
		}
		reply = Reply{Option: number}
	}
	err := errors.New("write your answer after the token")
	if text != "" {
		err = q.asker.Answer(reply)
	}
	q.answered = err == nil
	if err != nil {
		q.phone.post(q.phone.compose(urgent, "did not take your reply", fmt.Sprintf("Your reply to %s did not count: %v.", q.code, err)))
	}
}

// cutCode returns what follows the token at the start of text. It allows for a phone's keyboard,
// which begins with a capital, and for a colon or a comma after the token.
func cutCode(text, code string) (rest string, found bool) {
	text = strings.TrimSpace(text)
	end := strings.IndexFunc(text, unicode.IsSpace)
	if end < 0 {
		end = len(text)
	}
	if !strings.EqualFold(strings.Trim(text[:end], `:,."“”`), code) {
		return "", false
	}
	return strings.TrimSpace(text[end:]), true
}
