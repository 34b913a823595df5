// Package journal writes down how each step of a flow ended, in the order that
// the flow heard of it, and hands that back when the run is resumed.
// docs/resume.md describes the file.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// FileName is the journal's name in its epic.
const FileName = "resume.jsonl"

// version is the format that is written. Version 2 is the same but for seals: it has
// masked results, which its flows saw too.
const (
	version       = 3
	oldestVersion = 2
)

// The kinds of line.
const (
	kindHead = "journal"
	kindStep = "step"
	kindKeep = "keep"
)

// A record is one line.
type record struct {
	Kind string `json:"t"`

	Version int             `json:"v,omitempty"`
	Request json.RawMessage `json:"request,omitempty"`

	ID     string          `json:"id,omitempty"` // on a keep, the step that made it, if any
	Op     string          `json:"op,omitempty"`
	About  string          `json:"about,omitempty"`
	Where  string          `json:"where,omitempty"`
	Digest string          `json:"digest,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  *failure.Error  `json:"error,omitempty"`
	Ends   string          `json:"ends,omitempty"` // the call that Error is fatal to
	Cut    bool            `json:"cut,omitempty"`  // the flow interrupted it

	Key   string          `json:"key,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`

	// Sealed is set on a record that was read and is still masked, with its line.
	Sealed json.RawMessage `json:"sealed,omitempty"`
	line   []byte
	// guessable says that the step asked for something with a secret in it.
	// A weak one could be found from the digest, so that is sealed too.
	guessable bool
}

func (r record) isHalt() bool { return r.Op == new(effect.Halt).Op() }

// derived returns the folder that a step made, if it made one.
func (r record) derived() (folder effect.DeriveResult, ok bool) {
	switch r.Op {
	case effect.Subdir, effect.Worktree, effect.Clone, effect.Scratch, effect.Instance:
		ok = json.Unmarshal(r.Result, &folder) == nil
	}
	return folder, ok
}

// A chain is the checksum of all lines so far, so that a line which is changed,
// lost or moved breaks it.
type chain uint32

const sumSuffix = `,"sum":"%08x"}`

func (c *chain) add(body []byte) []byte {
	*c = chain(crc32.Update(uint32(*c), crc32.IEEETable, body))
	return fmt.Appendf(nil, sumSuffix, uint32(*c))
}

func (c *chain) appendLine(lines []byte, r record, sealer *secret.Sealer) ([]byte, error) {
	body, err := sealedBody(r, sealer)
	if err != nil {
		return nil, err
	}
	return append(append(append(lines, body...), c.add(body)...), '\n'), nil
}

func (c *chain) readLine(line []byte) (r record, err error) {
	if err := json.Unmarshal(line, &r); err != nil {
		return record{}, errors.New("it is not JSON")
	}
	body := line[:max(0, bytes.LastIndex(line, []byte(`,"sum":"`)))]
	if !bytes.Equal(line[len(body):], c.add(body)) {
		return r, errors.New("its checksum does not follow from the lines so far")
	}
	if r.Sealed != nil {
		r.line = line
	}
	return r, nil
}

// about gives the start of what a step asks, for a person. It masks before it
// cuts, or half of a secret would slip through.
func about(e effect.Effect, mask func(string) string) string {
	text := effect.Subject(e)
	switch e := e.(type) {
	case *effect.Enter:
		text = e.Flow
	case *effect.Remove:
		return string(e.Env) // whole, for Redo to find the step that made it
	}
	return fmt.Sprintf("%.80s", mask(text))
}

// resultOf returns a pointer to the effect's Result, or nil if it has none.
func resultOf(e effect.Effect) any {
	if field := reflect.ValueOf(e).Elem().FieldByName("Result"); field.IsValid() {
		return field.Addr().Interface()
	}
	return nil
}

// deliver fills in e's result, and returns the step's error. A live step goes
// through here too, so that it looks to the flow just as its replay will.
func (r record) deliver(e effect.Effect) error {
	if result := resultOf(e); result != nil && (r.Error == nil || r.Result != nil) {
		if err := json.Unmarshal(r.Result, result); err != nil {
			return effect.Fatal(failure.New(failure.Storage, "the journal's result of %s cannot be read: %v", r.Where, err))
		}
	}
	switch {
	case r.Ends != "":
		return effect.EndCall(r.Ends, r.Error)
	case r.Error != nil:
		return r.Error
	}
	return nil
}
