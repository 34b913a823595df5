package journal

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/record/epic"
)

// A line that holds a secret is stored masked, with one more key, "sealed". That
// has the covered bytes, encrypted. In memory, a live journal has true text.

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
	opened.guessable = opened.Digest != r.Digest
	return opened, err
}

// Unseal gives a history that [Read] returned its true text, which a replay needs.
// It returns a masker for the secrets in it, which may have no other source by now.
func (h *History) Unseal() (secret.Masker, error) {
	sealer := secret.NewSealer(secret.Masker{}.With())
	head := []record{h.head}
	for _, records := range [][]record{head, h.keeps, h.steps} {
		for i, r := range records {
			opened, err := r.unsealed(sealer)
			if err != nil {
				return sealer.Masker, fmt.Errorf("%s cannot be replayed: %w; put the key back from a backup or from the home that made the run, or start the run anew", h.path, err)
			}
			records[i] = opened
		}
	}
	h.Request = head[0].Request
	return sealer.Masker, nil
}

// LearnSecrets teaches masker the secrets that are sealed in a run's journal, and those in the .env files of
// its workspace. They are needed to show text of the run that is not in its record, and so was never masked.
func LearnSecrets(masker secret.Masker, summary epic.Summary) {
	if history, err := Read(summary.Dir); err == nil {
		sealed, _ := history.Unseal() // without the key, the other sources are all that is left
		masker.LearnFrom(sealed)
	}
	if !summary.Imported {
		masker.LearnProject(summary.Began.Workspace)
	}
}
