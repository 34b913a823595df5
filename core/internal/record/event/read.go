package event

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// Read yields the events that an [Encoder] wrote in the [Full] format. A last
// line without its newline is torn, or still being written, and is dropped.
// Any other damaged line yields an error, after which the caller may go on.
func Read(r io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		lines := bufio.NewReaderSize(r, 64<<10)
		for number := 1; ; number++ {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(Event{}, err)
				}
				return
			}
			if len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			e, err := Decode(line)
			if err != nil {
				err = fmt.Errorf("line %d is not an event: %w", number, err)
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

type record struct {
	At      json.Number      `json:"at"`
	Kind    Kind             `json:"kind"`
	Text    string           `json:"text"`
	Agent   string           `json:"agent"`
	CLI     string           `json:"cli"`
	Model   string           `json:"model"`
	Account string           `json:"account"`
	Session string           `json:"session"`
	Whose   string           `json:"whose"`
	Step    int              `json:"step"`
	Failure failure.Kind     `json:"failure"`
	Seconds float64          `json:"seconds"`
	Status  int              `json:"status"`
	Tokens  map[string]int64 `json:"tokens"`
	Cost    *float64         `json:"cost"`
	Shares  []Share          `json:"shares"`
	Spent   struct {
		Usage
		Input *int64 `json:"input"` // there exactly when the event has a Usage
	} `json:"spent"`
	*Ending

	Question string   `json:"question"`
	Options  []string `json:"options"`
	By       string   `json:"by"`

	Item         string `json:"item"`
	Housekeeping bool   `json:"housekeeping"`
	Work         *Work  `json:"work"`
}

// Decode reads one line of the [Full] format.
func Decode(line []byte) (Event, error) {
	var r record
	if err := json.Unmarshal(line, &r); err != nil {
		return Event{}, err
	}
	e := Event{
		Kind: r.Kind, Text: r.Text, Agent: r.Agent, CLI: r.CLI, Model: r.Model, Account: r.Account, Session: r.Session, Whose: r.Whose,
		Step: r.Step, Failure: r.Failure, Seconds: r.Seconds, Status: r.Status, Ending: r.Ending,
		Question: r.Question, Options: r.Options, By: r.By, Item: r.Item, Housekeeping: r.Housekeeping, Work: r.Work,
	}
	sinceEpoch, err := time.ParseDuration(r.At.String() + "s") // exact, unlike a float
	if err != nil {
		return Event{}, fmt.Errorf("its time is %.40q", r.At)
	}
	if sinceEpoch != 0 {
		e.At = time.Unix(0, int64(sinceEpoch))
	}
	if r.Spent.Input != nil {
		e.Usage = new(r.Spent.Usage)
		e.Usage.Input, e.Usage.Cost = *r.Spent.Input, r.Cost
		e.Usage.Shares = r.Shares
		if len(r.Tokens) > 0 {
			e.Usage.Tokens = r.Tokens
		}
	}
	if e.Ending != nil && string(e.Ending.Value) == "null" {
		e.Ending.Value = nil
	}
	return e, nil
}
