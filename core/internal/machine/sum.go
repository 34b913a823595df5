package machine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync"
)

// maxHashed is the largest file whose content counts. For larger ones, the time
// of change stands in for it.
const maxHashed = 256 << 10

func (d localDir) Sum(ctx context.Context, names []string) (string, error) {
	sum := sha256.New()
	for _, name := range names {
		if err := sumTree(ctx, sum, d, name); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:16]), nil
}

// sumTree leaves out what cannot be read: a file that comes and goes under an
// agent's hands is no reason to fail the flow.
func sumTree(ctx context.Context, sum io.Writer, dir Dir, name string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	name = path.Clean(name)
	info, err := dir.Lstat(name)
	switch {
	case err != nil, path.Base(name) == ".git", isOwnOutput(info):
	case info.IsDir():
		entries, _ := fs.ReadDir(dir, name)
		for _, entry := range entries {
			if err := sumTree(ctx, sum, dir, path.Join(name, entry.Name())); err != nil {
				return err
			}
		}
	default:
		fmt.Fprintf(sum, "%q %v %d %s\n", name, info.Mode(), info.Size(), contentMark(dir, name, info))
	}
	return nil
}

// isOwnOutput spots a file such as nohup.out, which grows with every round.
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

func contentMark(dir Dir, name string, info fs.FileInfo) string {
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		target, _ := dir.ReadLink(name)
		return target
	case info.Mode().IsRegular() && info.Size() <= maxHashed:
		content, _ := fs.ReadFile(dir, name)
		return fmt.Sprint(crc32.ChecksumIEEE(content))
	default:
		return info.ModTime().String()
	}
}
