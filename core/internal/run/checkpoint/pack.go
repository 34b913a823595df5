package checkpoint

import (
	"bufio"
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/stoppable"
)

const packSuffix = ".pack"

// A blob is a stretch of a pack. Each is encrypted with a key that only the
// folder above it holds. So a search of hmz's home finds no secret of a workspace,
// and what only a removed checkpoint had is unreadable even while its pack stays.
type blob struct {
	sum          [sha256.Size]byte // of the plain content
	key          [16]byte
	pack         packID // 0 until it is saved
	offset, size int64
}

// A packID names a file of blobs, which is written once and never changed.
type packID uint32

func (id packID) in(dir string) string {
	return filepath.Join(dir, fmt.Sprintf("%08x%s", uint32(id), packSuffix))
}

const blobSize = sha256.Size + 16 + 4 + 2*8

func (b blob) encode(data []byte) []byte {
	data = append(data, b.sum[:]...)
	data = append(data, b.key[:]...)
	data = binary.LittleEndian.AppendUint32(data, uint32(b.pack))
	data = binary.LittleEndian.AppendUint64(data, uint64(b.offset))
	return binary.LittleEndian.AppendUint64(data, uint64(b.size))
}

func decodeBlob(data []byte) blob {
	return blob{[32]byte(data), [16]byte(data[32:]), packID(binary.LittleEndian.Uint32(data[48:])), number(data[52:]), number(data[60:])}
}

// MarshalText spells a tree's top blob for a record.
func (b blob) MarshalText() ([]byte, error) {
	return base64.RawStdEncoding.AppendEncode(nil, b.encode(nil)), nil
}

// UnmarshalText reads what MarshalText wrote.
func (b *blob) UnmarshalText(text []byte) error {
	data, err := base64.RawStdEncoding.AppendDecode(nil, text)
	if err != nil || len(data) != blobSize {
		return errors.New("not a checkpoint's tree")
	}
	*b = decodeBlob(data)
	return nil
}

// stream returns the blob's cipher. It needs no nonce, since each key encrypts only one blob.
func (b blob) stream() cipher.Stream {
	block, _ := aes.NewCipher(b.key[:]) // the key's length is right
	return cipher.NewCTR(block, make([]byte, aes.BlockSize))
}

// copyTo writes the content, and fails at the end if it is not what was saved.
func (b blob) copyTo(w io.Writer, dir string) error {
	pack, err := os.Open(b.pack.in(dir))
	if err != nil {
		return err
	}
	defer pack.Close()
	return b.copyFrom(w, pack)
}

// copyFrom is [blob.copyTo] for a pack that is open.
func (b blob) copyFrom(w io.Writer, pack *os.File) error {
	sum := sha256.New()
	plain := cipher.StreamReader{S: b.stream(), R: io.NewSectionReader(pack, b.offset, b.size)}
	if _, err := io.CopyBuffer(io.MultiWriter(w, sum), plain, make([]byte, min(max(b.size, 1), 256<<10))); err != nil {
		return err
	}
	if !bytes.Equal(sum.Sum(nil), b.sum[:]) {
		return fmt.Errorf("%s is damaged", pack.Name())
	}
	return nil
}

// A packWriter appends blobs to a new pack, which it makes for the first one.
// It is safe for concurrent use.
type packWriter struct {
	dir string

	mu     sync.Mutex
	id     packID
	file   *os.File
	buffer *bufio.Writer
	size   int64
}

// add stores content whose sum is known. It encrypts data in place.
func (p *packWriter) add(data []byte, sum [sha256.Size]byte) (blob, error) {
	b := blob{sum: sum, size: int64(len(data))}
	_, _ = rand.Read(b.key[:]) // it never fails
	b.stream().XORKeyStream(data, data)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.create(); err != nil {
		return blob{}, err
	}
	b.pack = p.id
	b.offset = p.size
	p.size += b.size
	_, err := p.buffer.Write(data)
	return b, err
}

func (p *packWriter) create() (err error) {
	for p.file == nil {
		var random [4]byte
		_, _ = rand.Read(random[:]) // it never fails
		p.id = packID(binary.LittleEndian.Uint32(random[:]) | 1)
		p.file, err = os.OpenFile(p.id.in(p.dir), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
		p.buffer = bufio.NewWriterSize(p.file, 64<<10)
	}
	return nil
}

// finish syncs and closes the pack. If that fails, or fault is not nil, it removes the pack and returns the error.
func (p *packWriter) finish(fault error) error {
	if p.file == nil {
		return fault
	}
	if fault == nil {
		fault = p.buffer.Flush()
	}
	if fault == nil {
		fault = atomicfile.Sync(p.file)
	}
	if err := p.file.Close(); fault == nil {
		fault = err
	}
	if fault != nil {
		_ = os.Remove(p.file.Name()) // if this fails, hmz gc removes it
	}
	return fault
}

// packAlone gives large content a pack of its own, which can then be freed apart from the rest.
func packAlone(ctx context.Context, dir string, content io.Reader) (b blob, err error) {
	p := &packWriter{dir: dir}
	if err := p.create(); err != nil {
		return blob{}, err
	}
	_, _ = rand.Read(b.key[:]) // it never fails
	sum := sha256.New()
	b.size, err = io.Copy(cipher.StreamWriter{S: b.stream(), W: p.buffer}, io.TeeReader(stoppable.Reader(ctx, content), sum))
	b.pack = p.id
	b.sum = [sha256.Size]byte(sum.Sum(nil))
	return b, p.finish(err)
}
