package journal

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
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

	// Sealed and line are set on a record that has been read and is still masked.
	Sealed json.RawMessage `json:"sealed,omitempty"`
	line   []byte
	// guessable says that the step's request holds a secret. A weak secret
	// could be guessed from the digest, so the digest is sealed too.
	guessable bool
}

// is reports whether the record is of a step with that kind of effect.
func (r record) is(kind effect.Effect) bool { return r.Op == kind.Op() }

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
	masked, seal, err := sealer.Seal(encoded, digest)
	if err != nil {
		return nil, err
	}
	body := masked[:len(masked)-1]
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

// unsealed returns a record that was read, with its true text.
func (r record) unsealed(sealer *secret.Sealer) (record, error) {
	if r.Sealed == nil {
		return r, nil
	}
	line, err := UnsealLine(r.line, sealer)
	if err != nil {
		return r, err
	}
	var opened record
	err = json.Unmarshal(line, &opened)
	if opened.Same != "" {
		opened.Result = r.Result
		opened.Same = ""
	}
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
