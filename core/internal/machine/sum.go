package machine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/maphash"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/fsutil/watch"
)

// maxHashed is the size of the largest file whose content is digested. For a larger file, its
// modification time is digested instead.
const maxHashed = 256 << 10

// Sum digests a line for each file. Journals hold its results, so the lines must stay as they are. It leaves
// out what cannot be read: a file that comes and goes under an agent's hands is no reason to fail the flow.
func (d localDir) Sum(ctx context.Context, names []string) (string, error) {
	const filesEach, maxWorkers = 200, 8
	batches := batchesOf(names)
	lines := make([][]byte, len(batches))
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < len(batches); i = int(next.Add(1)) - 1 {
			lines[i] = d.describe(ctx, batches[i])
		}
	}
	var workers sync.WaitGroup
	for range min(len(names)/filesEach, runtime.GOMAXPROCS(0)-1, maxWorkers) {
		workers.Go(work)
	}
	work()
	workers.Wait()
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	sum := sha256.New()
	for _, text := range lines {
		sum.Write(text)
	}
	return hex.EncodeToString(sum.Sum(nil)[:16]), nil
}

// A batch is a few names in one folder.
type batch struct {
	folder string
	names  []string
}

func batchesOf(paths []string) (batches []batch) {
	const maxNames = 64
	for _, name := range paths {
		folder, base := path.Split(path.Clean(name))
		if len(batches) == 0 || batches[len(batches)-1].folder != folder || len(batches[len(batches)-1].names) == maxNames {
			batches = append(batches, batch{folder: folder})
		}
		last := &batches[len(batches)-1]
		last.names = append(last.names, base)
	}
	return batches
}

// describe returns the lines of the files at and under a batch's names.
func (d localDir) describe(ctx context.Context, b batch) (lines []byte) {
	if ctx.Err() != nil {
		return nil
	}
	key, isSure := d.stamp(b)
	if isSure {
		if known, isKnown := described.get(key); isKnown {
			return known
		}
	}
	folder, err := d.OpenRoot(path.Clean(b.folder) + "/.")
	if err != nil {
		return nil
	}
	defer folder.Close()
	opened, err := folder.Open(".")
	if err != nil {
		return nil
	}
	defer opened.Close()
	fd := int(opened.Fd())
	for _, name := range b.names {
		info, err := folder.Lstat(name)
		switch {
		case name == ".git":
		case err != nil:
			isSure = isSure && os.IsNotExist(err)
		case isOwnOutput(info):
		case info.IsDir():
			isSure = false
			lines = append(lines, d.describeFolder(ctx, b.folder+name)...)
		default:
			mark, err := contentMark(folder, fd, name, info)
			isSure = isSure && err == nil
			lines = fmt.Appendf(lines, "%q %v %d %s\n", b.folder+name, info.Mode(), info.Size(), mark)
		}
	}
	if isSure {
		described.put(key, lines)
	}
	return lines
}

func (d localDir) describeFolder(ctx context.Context, folder string) (lines []byte) {
	entries, _ := fs.ReadDir(d, folder)
	for len(entries) > 0 {
		// A folder goes alone, since no stamp covers what is in it.
		count := slices.IndexFunc(entries, fs.DirEntry.IsDir)
		if count < 0 {
			count = len(entries)
		}
		names := make([]string, max(count, 1))
		for i := range names {
			names[i] = path.Join(folder, entries[i].Name())
		}
		for _, b := range batchesOf(names) {
			lines = append(lines, d.describe(ctx, b)...)
		}
		entries = entries[len(names):]
	}
	return lines
}

var batchSeed = maphash.MakeSeed()

// stamp digests a batch's names and their files' stamps. isSure says that any later change of a file changes the digest.
func (d localDir) stamp(b batch) (digest uint64, isSure bool) {
	began := time.Now()
	folder, err := d.OpenFile(path.Clean(b.folder), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return 0, false
	}
	defer folder.Close()
	fd := int(folder.Fd())
	if !watch.IsLocal(fd) {
		return 0, false
	}
	var sum maphash.Hash
	sum.SetSeed(batchSeed)
	sum.WriteString(b.folder)
	var stat unix.Stat_t
	for _, name := range b.names {
		if unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || !watch.IsSettled(&stat, began) {
			return 0, false
		}
		sum.WriteString("\x00" + name + "\x00")
		maphash.WriteComparable(&sum, watch.StampOf(&stat))
	}
	return sum.Sum64(), true
}

// described holds the lines of batches, by their stamps. An entry is never out of date, since
// a batch that has changed has another stamp.
var described lineCache

// A lineCache drops what has not been used for long, to stay within a bound. It is safe for concurrent use.
type lineCache struct {
	mu            sync.Mutex
	recent, older map[uint64][]byte
	size          int // of recent, in bytes
}

func (c *lineCache) get(key uint64) ([]byte, bool) {
	c.mu.Lock()
	lines, isRecent := c.recent[key]
	older, isOlder := c.older[key]
	c.mu.Unlock()
	if isRecent || !isOlder {
		return lines, isRecent
	}
	c.put(key, older)
	return older, true
}

func (c *lineCache) put(key uint64, lines []byte) {
	const maxSize, overhead = 16 << 20, 64
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.recent == nil || c.size > maxSize {
		c.recent, c.older, c.size = map[uint64][]byte{}, c.recent, 0
	}
	c.recent[key] = lines
	c.size += cap(lines) + overhead
}

// isOwnOutput reports whether a file is hmz's own stdout or stderr, such as nohup.out, which would
// change the digest at every round.
func isOwnOutput(info fs.FileInfo) bool {
	return slices.ContainsFunc(ownOutputs(), func(own fs.FileInfo) bool { return os.SameFile(info, own) })
}

var ownOutputs = sync.OnceValue(func() (files []fs.FileInfo) {
	for _, output := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := output.Stat(); err == nil {
			files = append(files, info)
		}
	}
	return files
})

// contentMark stands for a file's content. After an error it stands for what could be read.
func contentMark(folder *os.Root, fd int, name string, info fs.FileInfo) (string, error) {
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		return folder.Readlink(name)
	case info.Mode().IsRegular() && info.Size() <= maxHashed:
		sum, err := checksum(fd, name, info.Size())
		return fmt.Sprint(sum), err
	default:
		return info.ModTime().String(), nil
	}
}

// checksum reads a file of a known size in an open folder. It takes a third of the system calls that package os would.
func checksum(folder int, name string, size int64) (uint32, error) {
	fd, err := unix.Openat(folder, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	content := make([]byte, size)
	for read := 0; read < len(content); {
		n, err := unix.Read(fd, content[read:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if n <= 0 {
			return crc32.ChecksumIEEE(content[:read]), err
		}
		read += n
	}
	return crc32.ChecksumIEEE(content), nil
}
