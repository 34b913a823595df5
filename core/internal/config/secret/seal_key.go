package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/filelock"
)

const (
	// sealKeyName lies among the stored secrets, which every fence hides. No secret can have this name.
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
	lock, err := os.OpenFile(path+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := filelock.Take(lock, syscall.LOCK_EX); err != nil {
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
