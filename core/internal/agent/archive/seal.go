package archive

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/fsutil/atomicfile"
)

// A file is masked and sealed in chunks, so that a long conversation is never in memory whole.
var (
	chunkSize = 1 << 20
	margin    = 64 << 10 // how far to look for a secret on each side of a cut
)

// A sealedChunk has what the mask covers in one chunk of a file. A file's seal is a list of them, in JSON.
type sealedChunk struct {
	At    int64  `json:"at"`
	Bytes int64  `json:"bytes"`
	Seal  []byte `json:"seal"`
}

// eachChunk calls take with all of r, a chunk at a time. It never cuts through a secret.
func (a *Archive) eachChunk(r io.Reader, take func(chunk []byte) error) error {
	var ahead bytes.Buffer
	for size := chunkSize; ; {
		_, err := io.CopyN(&ahead, r, int64(size+margin-ahead.Len()))
		if errors.Is(err, io.EOF) {
			return take(ahead.Bytes())
		}
		if err != nil {
			return err
		}
		around := ahead.Bytes()[size-margin:]
		apart := slices.Concat(a.sealer.Bytes(around[:margin]), a.sealer.Bytes(around[margin:]))
		if !bytes.Equal(apart, a.sealer.Bytes(around)) {
			size += margin
			continue
		}
		if err := take(ahead.Next(size)); err != nil {
			return err
		}
		size = chunkSize
	}
}

// mask copies bytes with their secrets masked.
func (a *Archive) mask(_ string, w io.Writer, r io.Reader) error {
	return a.eachChunk(r, func(chunk []byte) error {
		_, err := w.Write(a.sealer.Bytes(chunk))
		return err
	})
}

// sealOf returns the path of the seal for a file of an epic.
func sealOf(epicDir, file string) string {
	return filepath.Join(epicDir, "sealed", strings.TrimPrefix(file, epicDir))
}

// seal copies a file with its secrets masked, and stores those in the file's seal.
func (a *Archive) seal(file string, w io.Writer, r io.Reader) error {
	var sealed []sealedChunk
	var at int64
	err := a.eachChunk(r, func(chunk []byte) error {
		masked, seal, err := a.sealer.Seal(chunk, nil)
		if err != nil {
			return err
		}
		if seal != nil {
			sealed = append(sealed, sealedChunk{at, int64(len(chunk)), seal})
		}
		at += int64(len(chunk))
		_, err = w.Write(masked)
		return err
	})
	if err != nil {
		return err
	}
	name := sealOf(a.dir, file)
	if sealed == nil {
		_ = os.Remove(name) // the copy from another home may have had a seal
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	encoded, _ := json.Marshal(sealed) // it is plain data
	return atomicfile.Write(name, encoded, 0o600)
}

// unseal copies the true content of a file, which is masked if it lies in an earlier epic.
func (a *Archive) unseal(file string, w io.Writer, r io.Reader) error {
	i := slices.IndexFunc(a.earlier, func(dir string) bool { return strings.HasPrefix(file, dir+string(filepath.Separator)) })
	if i >= 0 {
		if err := a.copySealed(a.earlier[i], file, w, r); err != nil {
			return err
		}
	}
	_, err := io.Copy(w, r)
	return err
}

// copySealed copies the true content of a file of an epic, up to the end of its last sealed chunk.
func (a *Archive) copySealed(epicDir, file string, w io.Writer, r io.Reader) error {
	advise := func(err error) error {
		return fmt.Errorf("%w; put the key back, or delete %s to go on with the secrets masked", err, filepath.Join(epicDir, "sealed"))
	}
	encoded, err := os.ReadFile(sealOf(epicDir, file))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var sealed []sealedChunk
	if err == nil {
		err = json.Unmarshal(encoded, &sealed)
	}
	if err != nil {
		return advise(fmt.Errorf("its seal cannot be read: %w", err))
	}
	var at int64
	for _, chunk := range sealed {
		// A file that has been cut short does not open.
		if _, err := io.Copy(w, io.LimitReader(r, chunk.At-at)); err != nil {
			return err
		}
		masked, err := io.ReadAll(io.LimitReader(r, chunk.Bytes))
		if err != nil {
			return err
		}
		data, err := a.sealer.Unseal(masked, chunk.Seal)
		if err != nil {
			return advise(err)
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
		at = chunk.At + chunk.Bytes
	}
	return nil
}
