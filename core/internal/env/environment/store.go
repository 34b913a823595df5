package environment

import (
	"crypto/rand"
	"fmt"
	"path"
	"strings"
	"time"

	"golang.org/x/crypto/blake2b"
)

// The folders that hold the copies of one working directory, by kind.
const (
	Clones    = "clones"
	Scratches = "scratch"
	Worktrees = "worktrees"
)

// The folders of a store that belong to no one working directory.
const (
	Instances = "instances"
	Trials    = "verify"
)

// StorePath returns where the clone or the scratch folder with that id lies.
func (e *Environment) StorePath(folder, id string) string {
	return path.Join(e.StoreFolder(folder), FolderName(id))
}

// StoreFolder returns the folder that holds e's Clones, Scratches or Worktrees.
func (e *Environment) StoreFolder(name string) string {
	return path.Join(e.Store, FamilyName(e.Dir), name)
}

// FolderName returns the name of the folder for a flow's id. Different ids get different names.
func FolderName(id string) string { return Slug(id, 40) + "-" + digest(id) }

// FamilyName returns the name of the store's folder for all that is derived from dir.
func FamilyName(dir string) string { return Slug(path.Base(dir), 32) + "-" + digest(dir) }

// Slug makes a short file name of any text. It leaves no dot, so that no name can pass for another's .lock or
// .part.
func Slug(text string, length int) string {
	text = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' {
			return r
		}
		return '-'
	}, text)
	return text[:min(len(text), length)]
}

func digest(text string) string {
	sum := blake2b.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:6])
}

// RandomHex returns that many random bytes, in hexadecimal.
func RandomHex(bytes int) string {
	random := make([]byte, bytes)
	rand.Read(random)
	return fmt.Sprintf("%x", random)
}

// NewStamp returns a new name that sorts by the present time.
func NewStamp() string { return time.Now().UTC().Format("20060102T150405.000Z-") + RandomHex(2) }
