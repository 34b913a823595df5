package copies

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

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
		return nil // the commit has a file there, or above it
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
