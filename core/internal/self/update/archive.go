package update

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"
)

// stallTimeout ends a download that has gone silent. A slow one may take as long as it needs.
const stallTimeout = time.Minute

// limits are in bytes.
type limits struct{ packed, unpacked int64 }

var usualLimits = limits{packed: 1 << 30, unpacked: 2 << 30}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// download writes the archive to a file, and checks it against the feed.
func download(ctx context.Context, release Release, to io.Writer, limit int64) error {
	from, want, err := release.ours()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("nothing came for %s", stallTimeout)) })
	defer stall.Stop()
	body, err := from.open(ctx)
	if err != nil {
		return fmt.Errorf("cannot fetch the archive: %w", err)
	}
	defer body.Close()
	sum := sha256.New()
	alive := writerFunc(func(p []byte) (int, error) {
		stall.Reset(stallTimeout)
		return len(p), context.Cause(ctx)
	})
	switch size, err := io.Copy(io.MultiWriter(to, sum, alive), io.LimitReader(body, limit+1)); {
	case err != nil:
		return fmt.Errorf("the download broke off: %w", err)
	case size > limit:
		return fmt.Errorf("the archive is over the limit of %d MiB", limit>>20)
	case !bytes.Equal(sum.Sum(nil), want):
		return fmt.Errorf("the archive has SHA-256 %x, but the feed says %x, so it was damaged or changed", sum.Sum(nil), want)
	}
	return nil
}

// unpack hands take each plain file, by its path under the archive's top folder.
func unpack(packed io.Reader, limit int64, take func(name string, content io.Reader) error) error {
	plain, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}
	// Headers count too, or endless empty entries would pass.
	room := &io.LimitedReader{R: plain, N: limit + 1}
	for entries := tar.NewReader(room); ; {
		header, err := entries.Next()
		switch {
		case room.N <= 0 || err == nil && header.Size >= room.N:
			return fmt.Errorf("it holds more than the limit of %d MiB", limit>>20)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		if !fs.ValidPath(path.Clean(header.Name)) {
			return fmt.Errorf("%.80q leads out of it", header.Name)
		}
		if _, name, _ := strings.Cut(path.Clean(header.Name), "/"); name != "" && header.Typeflag == tar.TypeReg {
			if err := take(name, entries); err != nil {
				return err
			}
		}
	}
}

// save writes a new file that a power cut cannot leave half done.
func save(path string, content io.Reader, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode), file.Sync(), file.Close())
}
