package journal

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// FileName is the journal's name in its epic.
const FileName = "resume.jsonl"

// The versions of the format. Version 2 has no seals: its results are masked, and its flows saw them masked too.
const (
	version       = 3
	oldestVersion = 2
)

// The kinds of line.
const (
	kindHead = "journal"
	kindStep = "step"
	kindKeep = "keep"
	// A spare is a keyed step that a resume has not replayed in its order. It is used if the flow asks for it later.
	kindSpare = "spare"
	// An earlier line stands for a stretch of lines in the journal of an earlier epic.
	kindEarlier = "earlier"
)

// A record is one line of the journal. Its Kind says which of the fields are set.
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
	Same   string          `json:"same,omitempty"` // only in the file: the step whose result this one repeats
	Error  *failure.Error  `json:"error,omitempty"`
	Ends   string          `json:"ends,omitempty"` // the call that Error is fatal to
	Cut    bool            `json:"cut,omitempty"`  // the flow interrupted the step
	Mode   effect.Mode     `json:"mode,omitempty"`

	Key   string          `json:"key,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`

	Lines *stretch `json:"lines,omitempty"`

	// Sealed is set on a record that has been read and is still masked.
	Sealed json.RawMessage `json:"sealed,omitempty"`
	// at is where a record was read.
	at part
	// guessable says that the step's request holds a secret. A weak secret
	// could be guessed from the digest, so the digest is sealed too.
	guessable bool
	// long has the texts that tokens stand for in the Result of a live step.
	long longTexts
}

// is reports whether the record is of a step with that kind of effect.
func (r record) is(kind effect.Effect) bool { return r.Op == kind.Op() }

// succeeded reports whether a step succeeded, and a resume can use it. A halt does no work, and so does not count.
func (r record) succeeded() bool {
	return r.Error == nil && r.Mode != effect.Once && !r.is(new(effect.Halt))
}

// isAnswer reports whether a step is a successful turn or question, which cost money or a person's
// time. A keyed one does not count, since it is kept as a spare and so is never lost.
func (r record) isAnswer() bool {
	return r.Error == nil && r.Mode != effect.Keyed && (r.is(new(effect.Turn)) || r.is(new(effect.Ask)))
}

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

const sumKey = `,"sum":"`

func (c *chain) add(body []byte) []byte {
	*c = chain(crc32.Update(uint32(*c), crc32.IEEETable, body))
	return fmt.Appendf(nil, sumKey+`%08x"}`, uint32(*c))
}

// encode returns the next line.
func (c *chain) encode(r record, sealer *secret.Sealer) ([]byte, error) {
	body, err := sealedBody(r, sealer)
	if err != nil {
		return nil, err
	}
	return append(append(body, c.add(body)...), '\n'), nil
}

// follows adds a line that has been read, and reports whether its checksum is right.
func (c *chain) follows(line []byte) bool {
	body := line[:max(0, bytes.LastIndex(line, []byte(sumKey)))]
	return bytes.Equal(line[len(body):], c.add(body))
}

// decode reads a line. A long result is only cut out, and shares the line's memory: most passes
// over a journal do not look at it, and [record.deliver] checks it.
func decode(line []byte) (r record, err error) {
	const resultKey = `,"result":`
	before, rest, found := bytes.Cut(line, []byte(resultKey))
	var result []byte
	if found && bytes.Count(before, []byte("{")) == 1 { // or else the key may belong to an inner object
		result = rest[:valueLength(rest)]
	}
	if len(result) > 0 {
		line = slices.Concat(before, rest[len(result):])
	}
	if err := json.Unmarshal(line, &r); err != nil {
		return record{}, err
	}
	if len(result) > 0 {
		r.Result = result
	}
	return r, nil
}

// valueLength returns the length of the JSON value that text begins with, or 0 if no comma follows it.
func valueLength(text []byte) int {
	depth := 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case ',':
			if depth == 0 {
				return at
			}
		case '"':
			for at++; at < len(text) && text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
		}
	}
	return 0
}

// about returns the beginning of what a step asks, for a person to read. It masks before it cuts, because a secret that is cut in
// half would not be recognised.
func about(e effect.Effect, mask func(string) string) string {
	text := effect.Subject(e)
	switch e := e.(type) {
	case *effect.Enter:
		text = e.Flow
	case *effect.Outcome:
		text = e.Flow
	case *effect.Remove:
		return string(e.Env) // uncut, because removedBy reads it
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

// deliver fills in e's result from the record, and returns the step's error. Live steps go through here too, so that the flow sees
// exactly what a replay will show it.
func (r record) deliver(e effect.Effect) error {
	if result := resultOf(e); result != nil && (r.Error == nil || r.Result != nil) {
		if err := json.Unmarshal(r.Result, result); err != nil {
			return effect.Fatal(failure.New(failure.Storage, "the journal's result of %s cannot be read: %v", r.Where, err))
		}
		r.long.restore(result)
	}
	switch {
	case r.Ends != "":
		return effect.EndCall(r.Ends, r.Error)
	case r.Error != nil:
		return r.Error
	}
	return nil
}

// A line that holds a secret is stored masked, with the extra key "sealed", whose value
// is the masked bytes, encrypted. In memory, a live journal keeps the true text.
const sealedKey = `,"sealed":"`

// sealedBody returns a record as JSON, masked and sealed, without its closing brace.
func sealedBody(r record, sealer *secret.Sealer) ([]byte, error) {
	encoded, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	var digest []byte
	if r.guessable {
		digest = []byte(r.Digest)
	}
	encoded = r.long.expand(encoded)
	seal, err := sealer.SealInPlace(encoded, digest)
	if err != nil {
		return nil, err
	}
	body := encoded[:len(encoded)-1]
	if seal == nil {
		return body, nil
	}
	body = base64.StdEncoding.AppendEncode(append(body, sealedKey...), seal)
	return append(body, '"'), nil
}

// UnsealLine returns the true form of a journal's line that has the key "sealed".
func UnsealLine(line []byte, sealer *secret.Sealer) ([]byte, error) {
	at := bytes.LastIndex(line, []byte(sealedKey))
	if at < 0 {
		return nil, errors.New("its seal is out of place")
	}
	encoded, _, _ := bytes.Cut(line[at+len(sealedKey):], []byte(`"`))
	seal, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return nil, err
	}
	return sealer.Unseal(append(line[:at:at], '}'), seal)
}

// unsealed returns the record of a sealed line, with its true text.
func (r record) unsealed(line []byte, sealer *secret.Sealer) (record, error) {
	line, err := UnsealLine(line, sealer)
	if err != nil {
		return r, fmt.Errorf("%w; put the key back from a backup or from the home that made the run, or start the run anew", err)
	}
	opened, err := decode(line)
	opened.guessable = opened.Digest != r.Digest
	return opened, err
}

// printedPath returns the result of a command that printed one line, with an absolute path.
func (r record) printedPath() (output effect.ExecResult, ok bool) {
	if !r.is(new(effect.Exec)) || json.Unmarshal(r.Result, &output) != nil {
		return output, false
	}
	text := string(output.Stdout)
	return output, strings.HasPrefix(text, "/") && strings.Index(text, "\n") == len(text)-1
}
