package secret

import (
	"bytes"
	"crypto/cipher"
	"encoding/gob"
	"fmt"
	"slices"
	"sync"
)

// A Sealer masks data for a record, and encrypts what the mask covers, so that only
// this home can have the true data back. It is safe for concurrent use.
type Sealer struct {
	Masker

	mu  sync.Mutex
	key cipher.AEAD // nil until it is needed
}

// NewSealer returns a sealer that masks with m, and teaches m the secrets that it unseals.
func NewSealer(m Masker) *Sealer { return &Sealer{Masker: m} }

// The contents of a seal.
type contents struct {
	Runs    []run
	Secrets []entry // those in the data, which a resumed run must mask in its turn
}

// A run is true bytes that the mask has replaced.
type run struct {
	At   int
	Text []byte
}

// Seal returns data masked, and the seal that [Sealer.Unseal] takes. The seal is nil if nothing
// is masked. also is a text of data to cover although it is no secret, or nil.
func (s *Sealer) Seal(data, also []byte) (masked, seal []byte, err error) {
	var inside contents
	spans := find(s.index(), data)
	for _, found := range spans {
		if !slices.Contains(inside.Secrets, *found.of) {
			inside.Secrets = append(inside.Secrets, *found.of)
		}
	}
	if at := bytes.Index(data, also); len(also) > 0 && at >= 0 {
		spans = append(spans, span{start: at, end: at + len(also)})
	}
	if len(spans) == 0 {
		return data, nil, nil
	}
	masked = cover(data, spans)
	inside.Runs = differences(data, masked)
	key, err := s.cipher(true)
	if err != nil {
		return nil, nil, err
	}
	var plain bytes.Buffer
	if err := gob.NewEncoder(&plain).Encode(inside); err != nil {
		return nil, nil, err
	}
	return masked, key.Seal(nil, nil, plain.Bytes(), masked), nil
}

func differences(data, masked []byte) (runs []run) {
	for at := 0; at < len(data); at++ {
		start := at
		for at < len(data) && data[at] != masked[at] {
			at++
		}
		if at > start {
			runs = append(runs, run{start, data[start:at]})
		}
	}
	return runs
}

// Unseal returns the true data, and learns the secrets in it. It does not change masked.
func (s *Sealer) Unseal(masked, seal []byte) ([]byte, error) {
	key, err := s.cipher(false)
	if err != nil {
		return nil, err
	}
	plain, err := key.Open(nil, nil, seal, masked)
	if err != nil {
		path, _ := sealKeyPath() // the key has been read from there
		return nil, fmt.Errorf("its secrets do not open with the key in %s, so that key was replaced or the record was edited", path)
	}
	var inside contents
	if err := gob.NewDecoder(bytes.NewReader(plain)).Decode(&inside); err != nil {
		return nil, err
	}
	s.learn(inside.Secrets...)
	data := bytes.Clone(masked)
	for _, r := range inside.Runs {
		copy(data[r.At:], r.Text)
	}
	return data, nil
}
