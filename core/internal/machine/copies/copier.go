package copies

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"hmz.local/sdk/plugin/failure"
)

const (
	// keptModes are the bits of a mode that a copy keeps.
	keptModes = fs.ModePerm | fs.ModeSetgid | fs.ModeSticky
	// Before copying a file of largeFile bytes or more, the copier checks that spareRoom would stay free on the disk.
	largeFile = 16 << 20
	spareRoom = 256 << 20
)

// A copier copies files between two folders, in parallel, with their modes and times.
// It follows no link out of either folder, and passes over what vanishes meanwhile.
type copier struct {
	from, to *os.Root
	skip     Names // names to leave out
	// lenient also skips what cannot be read, such as the data of a database that runs in a container.
	lenient bool

	ctx     context.Context //nolint:containedctx // a copier lasts for one call
	workers *errgroup.Group

	mu      sync.Mutex
	folders []folder // the folders that it has made, for seal
}

type folder struct {
	name string
	info fs.FileInfo
}

// A pair is one folder in the source and in the copy.
type pair struct {
	name     string
	from, to *os.Root
}

func (p pair) close() {
	p.from.Close()
	p.to.Close()
}

func newCopier(ctx context.Context, from, to *os.Root) *copier {
	c := &copier{from: from, to: to}
	c.workers, c.ctx = errgroup.WithContext(ctx)
	c.workers.SetLimit(2 * runtime.GOMAXPROCS(0))
	return c
}

// copy starts copying a file, or a folder with all in it. It keeps any file that the destination has
// already. Call wait and then seal to finish.
func (c *copier) copy(name string) error {
	if err := c.to.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	return c.entry(pair{".", c.from, c.to}, name)
}

// wait returns once all has been copied.
func (c *copier) wait() error { return c.workers.Wait() }

// seal gives the folders their modes and times, which must wait until nothing more is put in them.
func (c *copier) seal() error {
	slices.SortFunc(c.folders, func(a, b folder) int { return cmp.Compare(len(b.name), len(a.name)) })
	for _, f := range c.folders {
		if err := c.to.Chtimes(f.name, f.info.ModTime(), f.info.ModTime()); err != nil {
			return err
		}
		if err := c.to.Chmod(f.name, f.info.Mode()&keptModes); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) entry(in pair, name string) error {
	path := filepath.Join(in.name, name)
	if c.skip[path] {
		return nil
	}
	if err := context.Cause(c.ctx); err != nil {
		return err
	}
	info, err := in.from.Lstat(name)
	if err == nil {
		err = c.create(in, name, info)
	}
	switch {
	case err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrExist):
		return nil
	case c.lenient && errors.Is(err, fs.ErrPermission):
		return nil
	case info != nil && info.IsDir():
		return err // the error already names the file inside that folder
	}
	return fmt.Errorf("copying %q: %w", path, err)
}

func (c *copier) create(in pair, name string, info fs.FileInfo) (err error) {
	switch {
	case info.IsDir():
		return c.folder(in, name, info)
	case info.Mode().IsRegular():
		err = copyFile(in, name, info)
	case info.Mode()&fs.ModeSymlink != 0:
		err = copyLink(in, name)
	case isWhiteout(info):
		return makeWhiteout(in.to, name)
	default:
		return nil // a socket, a pipe or a device
	}
	if err != nil {
		return err
	}
	keepOwner(in.to, name, info)
	return nil
}

func (c *copier) folder(in pair, name string, info fs.FileInfo) error {
	from, err := in.from.OpenRoot(name)
	if err != nil {
		return err
	}
	inner := pair{name: filepath.Join(in.name, name), from: from}
	inner.to, err = c.makeFolder(in, name, info)
	if err != nil {
		from.Close()
		return err
	}
	fill := func() error {
		defer inner.close()
		return c.fill(inner)
	}
	if c.workers.TryGo(fill) {
		return nil
	}
	return fill()
}

// makeFolder makes and opens a folder in the copy. It accepts a folder that exists already, but not a link.
func (c *copier) makeFolder(in pair, name string, info fs.FileInfo) (*os.Root, error) {
	if err := in.to.Mkdir(name, 0o700); err != nil {
		if there, _ := in.to.Lstat(name); there == nil || !there.IsDir() {
			return nil, err
		}
		return in.to.OpenRoot(name)
	}
	keepOwner(in.to, name, info)
	c.mu.Lock()
	c.folders = append(c.folders, folder{filepath.Join(in.name, name), info})
	c.mu.Unlock()
	return in.to.OpenRoot(name)
}

func (c *copier) fill(in pair) error {
	dir, err := in.from.Open(".")
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(-1)
	opaque := isOpaque(dir)
	dir.Close()
	if err == nil && opaque {
		err = makeOpaque(in.to)
	}
	if err != nil {
		return fmt.Errorf("copying %q: %w", in.name, err)
	}
	for _, name := range names {
		if err := c.entry(in, name); err != nil {
			return err
		}
	}
	return nil
}

// copyFile copies a regular file. A large one shares its blocks with the source if the disk can do that.
func copyFile(in pair, name string, info fs.FileInfo) error {
	// An agent may have put a pipe in its place.
	source, err := in.from.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := in.to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	err = errors.Join(copyContent(target, source, info.Size()), target.Chmod(info.Mode()&keptModes), target.Close())
	if err != nil {
		return err
	}
	return in.to.Chtimes(name, info.ModTime(), info.ModTime())
}

func copyContent(target, source *os.File, size int64) error {
	if size >= largeFile {
		if shareBlocks(target, source) {
			return nil
		}
		var disk unix.Statfs_t
		if unix.Fstatfs(int(target.Fd()), &disk) == nil && disk.Bavail*uint64(disk.Bsize) < uint64(size+spareRoom) {
			return failure.New(failure.Limit, "the disk has no room for its %d MiB; free some, or make a worktree with ignored = False", size>>20)
		}
		reserve(target, &disk, size)
	}
	_, err := io.CopyN(target, source, size)
	if errors.Is(err, io.EOF) {
		return nil // it has shrunk meanwhile
	}
	return err
}

func copyLink(in pair, name string) error {
	target, err := in.from.Readlink(name)
	if err != nil {
		return err
	}
	return in.to.Symlink(target, name)
}

// keepOwner gives a new file the owner of its source. Only root can do that.
func keepOwner(in *os.Root, name string, info fs.FileInfo) {
	owner := info.Sys().(*syscall.Stat_t)
	if (owner.Uid != 0 || owner.Gid != 0) && os.Geteuid() == 0 {
		_ = in.Lchown(name, int(owner.Uid), int(owner.Gid)) // root in a container may not know that owner
	}
}

// These helpers replace io/fs, which refuses a name that is not UTF-8. They skip what cannot be read,
// since that cannot be copied either.

// entries lists a folder.
func entries(root *os.Root, name string) []fs.FileInfo { return firstEntries(root, name, -1) }

func firstEntries(root *os.Root, name string, most int) []fs.FileInfo {
	dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	found, _ := dir.Readdir(most)
	return found
}

// walk calls visit with a file, or with a folder and all in it.
func walk(root *os.Root, name string, visit func(name string, info fs.FileInfo) error) error {
	info, err := root.Lstat(name)
	if err != nil {
		return nil //nolint:nilerr // what cannot be read is skipped
	}
	return walkFrom(root, name, info, visit)
}

func walkFrom(root *os.Root, name string, info fs.FileInfo, visit func(string, fs.FileInfo) error) error {
	if err := visit(name, info); err != nil || !info.IsDir() {
		return err
	}
	for _, inner := range entries(root, name) {
		if err := walkFrom(root, filepath.Join(name, inner.Name()), inner, visit); err != nil {
			return err
		}
	}
	return nil
}

func has(root *os.Root, name string) bool {
	_, err := root.Lstat(name)
	return err == nil
}

// Ignored folders are really copied for as long as that is quick, because a layered folder is a mount
// point, which cannot be renamed. Costs are counted in files.
const (
	copyBudget   = 1500
	alwaysCopied = 32       // a folder this small is quicker to copy than to mount
	bytesPerFile = 64 << 10 // so many bytes cost as much as one more file
	layerCost    = 50       // the cost of finding out that a folder is too large
	mostLayers   = 256
)

// A carrier takes ignored files and folders along, each as a copy or as a layer.
type carrier struct {
	*copier
	mayLayer  bool
	real      Names // names that must be really copied
	inherited Names // names that are layers in the source; the copy takes the files that were written to them
	split     Names // folders that contain a skipped name or a layer, and so are taken entry by entry
	budget    int

	carried, layered []string
}

func (c *carrier) carry(name string) error {
	info, err := c.from.Lstat(name)
	if c.skip[name] || err != nil {
		return nil //nolint:nilerr // it has vanished since git listed it, or cannot be reached
	}
	there, err := c.to.Lstat(name)
	isNew := errors.Is(err, fs.ErrNotExist)
	switch {
	case info.IsDir() && (isNew && c.split[name] || err == nil && there.IsDir()):
		return c.carryEntries(name, info)
	case !isNew:
		return nil // the checkout has put a tracked file at this name or above it
	}
	c.carried = append(c.carried, name)
	switch {
	case c.inherited[name]:
		c.layered = append(c.layered, name)
	case info.IsDir() && c.deservesLayer(name, info):
		c.layered = append(c.layered, name)
		return c.makeLayer(name, info)
	}
	return c.copy(name)
}

func (c *carrier) carryEntries(name string, info fs.FileInfo) error {
	if err := c.to.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	made, err := c.makeFolder(pair{".", c.from, c.to}, name, info)
	if err != nil {
		return err
	}
	made.Close()
	for _, entry := range entries(c.from, name) {
		if err := c.carry(filepath.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (c *carrier) makeLayer(name string, info fs.FileInfo) error {
	if err := c.to.MkdirAll(name, 0o777); err != nil {
		return err
	}
	keepOwner(c.to, name, info)
	return c.to.Chmod(name, info.Mode()&keptModes|0o700)
}

// deservesLayer reports whether a folder is too large to copy, and charges the budget.
func (c *carrier) deservesLayer(name string, info fs.FileInfo) bool {
	if !c.mayLayer || len(c.layered) == mostLayers || c.real.Covering(name) != "" || !isOwn(info) {
		return false
	}
	limit := max(c.budget, alwaysCopied)
	cost := costOf(c.from, name, limit)
	if cost > limit {
		c.budget -= layerCost
		return true
	}
	c.budget -= cost
	return false
}

// isOwn reports whether this user owns a file. overlayfs in a user namespace cannot write a file whose
// owner is not mapped there.
func isOwn(info fs.FileInfo) bool {
	owner := info.Sys().(*syscall.Stat_t)
	return os.Geteuid() == 0 || int(owner.Uid) == os.Geteuid() && int(owner.Gid) == os.Getegid()
}

// costOf returns the cost of copying a folder. It stops counting once that is over limit.
func costOf(root *os.Root, name string, limit int) (cost int) {
	for folders := []string{name}; len(folders) > 0 && cost <= limit; folders = folders[1:] {
		for _, info := range firstEntries(root, folders[0], limit+1-cost) {
			cost += 1 + int(info.Size()/bytesPerFile)
			if info.IsDir() {
				folders = append(folders, filepath.Join(folders[0], info.Name()))
			}
		}
	}
	return cost
}
