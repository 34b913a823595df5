package layout

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// AsideMark is in the name of each folder that [Plan.Sweep] moves a file into.
const AsideMark = ".hmz-aside-"

// A watch is a guarded path that no mount holds.
type watch struct {
	tree, path string // path lies in tree, which is writable
	gone       string // the first part of path that was not there, or ""
	link       string // where it led; "" if it was not there
	why        string
	harmless   func(path string) bool // may be nil
}

// Sweep sets aside each guarded file that has appeared since the plan was made,
// puts back each guarded link, and says what it did.
func (p *Plan) Sweep() (notices []string) {
	stillGone := map[string]bool{"": false}
	for _, w := range p.watches {
		if _, seen := stillGone[w.gone]; !seen { // one look serves all the watches in a missing folder
			stillGone[w.gone] = errors.Is(syscall.Lstat(w.gone, new(syscall.Stat_t)), syscall.ENOENT)
		}
		if stillGone[w.gone] || !w.changed() {
			continue
		}
		switch name, aside, err := w.undo(); {
		case err != nil:
			notices = append(notices, fmt.Sprintf("%s (%s) was changed from inside the fence and cannot be set aside: %v; look at it before you run anything there", w.path, w.why, err))
		case aside == "":
			notices = append(notices, fmt.Sprintf("the link %s (%s) was removed, and is back", name, w.why))
		default:
			notices = append(notices, fmt.Sprintf("%s is new and would run outside the fence (%s), so it is set aside as %s; if you made it yourself, move it back once this run has ended", name, w.why, aside))
		}
	}
	return notices
}

// Lapsed returns the guarded files that were replaced from outside, as an editor
// does in saving. The kernel has then dropped the mount that kept them read-only.
func (p *Plan) Lapsed() (paths []string) {
	for path, was := range p.mounted {
		if now, err := os.Lstat(path); err == nil && !os.SameFile(was, now) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (w watch) changed() bool {
	if w.link != "" {
		to, _ := os.Readlink(w.path)
		return to != w.link && exists(filepath.Dir(w.path))
	}
	_, err := os.Lstat(w.path)
	if os.IsPermission(err) {
		return true // a folder that was locked may be hiding it
	}
	return err == nil && (w.harmless == nil || (links{}).real(w.path) != w.path || !w.harmless(w.path))
}

// undo moves the first link on the way, if there is one, and so never a file
// that the link leads to.
func (w watch) undo() (path, aside string, err error) {
	root, err := os.OpenRoot(w.tree)
	if err != nil {
		return "", "", err
	}
	defer root.Close()
	var name string
	var info fs.FileInfo
	for part := range strings.SplitSeq(strings.TrimPrefix(w.path, strings.TrimSuffix(w.tree, "/")+"/"), "/") {
		if info != nil && info.Mode().Perm()&0o700 != 0o700 {
			_ = root.Chmod(name, info.Mode().Perm()|0o700) // if this fails, so does the rename
		}
		name = filepath.Join(name, part)
		if info, _ = root.Lstat(name); info == nil || !info.IsDir() {
			break
		}
	}
	if path = filepath.Join(w.tree, name); info != nil {
		// In a folder that git ignores, or the next commit would take it along.
		folder := name + AsideMark + strings.ToLower(rand.Text()[:6])
		aside = filepath.Join(folder, "was-"+filepath.Base(name))
		err = cmp.Or(root.Mkdir(folder, 0o700), root.WriteFile(folder+"/.gitignore", []byte("*\n"), 0o600), root.Rename(name, aside))
		aside = filepath.Join(w.tree, aside)
	} else if w.link == "" {
		return path, "", os.ErrPermission
	}
	if err == nil && w.link != "" && path == w.path {
		err = root.Symlink(w.link, name)
	}
	return path, aside, err
}
