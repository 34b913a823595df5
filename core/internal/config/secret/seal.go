package secret

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/filelock"
)

// A Sealer masks data for a record, and encrypts what the mask covers, so that only
// this home can restore the data. It is safe for concurrent use.
type Sealer struct {
	Masker

	mu  sync.Mutex
	key cipher.AEAD // nil until it is needed
}

// NewSealer returns a sealer that masks with m, and teaches m the secrets that it unseals.
func NewSealer(m Masker) *Sealer { return &Sealer{Masker: m} }

// contents are what a seal encrypts.
type contents struct {
	Runs    []run
	Secrets []entry // the secrets in the data, which a resumed run must mask too
}

// A run is a stretch of the original bytes that the mask has replaced.
type run struct {
	At   int
	Text []byte
}

// Seal returns data masked, and the seal that [Sealer.Unseal] takes. The seal is nil if nothing
// is masked. also, unless nil, is a part of data to mask although it is not a secret.
func (s *Sealer) Seal(data, also []byte) (masked, seal []byte, err error) {
	spans := s.spans(data, also)
	if len(spans) == 0 {
		return data, nil, nil
	}
	masked = bytes.Clone(data)
	seal, err = s.sealSpans(masked, spans)
	return masked, seal, err
}

// SealInPlace is [Sealer.Seal] for a caller that has no more use for the true data.
func (s *Sealer) SealInPlace(data, also []byte) (seal []byte, err error) {
	return s.sealSpans(data, s.spans(data, also))
}

func (s *Sealer) spans(data, also []byte) []span {
	spans := find(s.index(), data)
	if at := bytes.Index(data, also); len(also) > 0 && at >= 0 {
		spans = append(spans, span{start: at, end: at + len(also)})
	}
	return spans
}

// sealSpans masks data in place, and returns its seal.
func (s *Sealer) sealSpans(data []byte, spans []span) ([]byte, error) {
	if len(spans) == 0 {
		return nil, nil
	}
	var inside contents
	for _, found := range spans {
		if found.of != nil && !slices.Contains(inside.Secrets, *found.of) {
			inside.Secrets = append(inside.Secrets, *found.of)
		}
	}
	covered := newCoverer(data, spans)
	covered.cover()
	inside.Runs = covered.runs
	key, err := s.cipher(true)
	if err != nil {
		return nil, err
	}
	var plain bytes.Buffer
	if err := gob.NewEncoder(&plain).Encode(inside); err != nil {
		return nil, err
	}
	return key.Seal(nil, nil, plain.Bytes(), data), nil
}

// Unseal returns the original data, and learns the secrets in it. It does not change masked.
func (s *Sealer) Unseal(masked, seal []byte) ([]byte, error) {
	key, err := s.cipher(false)
	if err != nil {
		return nil, err
	}
	plain, err := key.Open(nil, nil, seal, masked)
	if err != nil {
		path, _ := sealKeyPath() // it cannot fail, since the key was just read from that path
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

const (
	// sealKeyName is kept among the stored secrets, which every fence hides. No secret can have this name.
	sealKeyName = ".seal-key"
	sealKeySize = 32
)

func sealKeyPath() (string, error) {
	dir, err := folder()
	return filepath.Join(dir, sealKeyName), err
}

// cipher reads the home's key. With create, it makes one if there is none.
func (s *Sealer) cipher(create bool) (cipher.AEAD, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.key != nil {
		return s.key, nil
	}
	path, err := sealKeyPath()
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if !create {
			return nil, fmt.Errorf("its secrets are sealed with the key in %s, which is missing", path)
		}
		text, err = createSealKey(path)
	}
	if err != nil {
		return nil, err
	}
	key, err := hex.DecodeString(Clean(string(text)))
	if err != nil || len(key) != sealKeySize {
		return nil, fmt.Errorf("the key in %s is damaged; restore that file, or delete it and give up resuming the runs that it has sealed", path)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	s.key, err = cipher.NewGCMWithRandomNonce(block)
	return s.key, err
}

// createSealKey stores a new key, unless another run has just done so, and returns the
// file's text. The key is on the disk before any record depends on it.
func createSealKey(path string) ([]byte, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	lock, err := filelock.Open(path + ".lock")
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := filelock.Take(lock, filelock.Exclusive); err != nil {
		return nil, err
	}
	if text, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	key := make([]byte, sealKeySize)
	_, _ = rand.Read(key) // it never fails
	text := []byte(hex.EncodeToString(key) + "\n")
	if err := atomicfile.Write(path, text, 0o600); err != nil {
		return nil, err
	}
	_ = dir.Sync() // some file systems cannot sync a folder
	return text, nil
}
