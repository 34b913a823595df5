package checkpoint

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence/sweep"
)

// The limits of docs/reference/resume.md. Tests lower those that are variables.
const smallFile = 1 << 20 // is kept even in a crowded workspace

var (
	ignoredFile int64 = 32 << 20  // is kept even if git ignores it
	largeFile   int64 = 100 << 20 // is kept unless git ignores it
	hugeFile    int64 = 2 << 30   // is kept if the run's start had it, so that undo may replace it

	wholeTree     = limit{400_000, 2 << 30}
	crowdedFolder = limit{20_000, 128 << 20} // each untracked folder, once wholeTree is passed
	ignoredFolder = limit{1_000, 32 << 20}
	gitFolder     = limit{1_000_000, 4 << 30} // and the same again for each of its stores of objects
)

type limit struct{ entries, bytes int64 }

// An allowance is what is left of a limit. A nil one never runs out.
type allowance struct{ entries, bytes atomic.Int64 }

func (l limit) allowance() *allowance {
	a := new(allowance)
	a.entries.Store(l.entries)
	a.bytes.Store(l.bytes)
	return a
}

func (a *allowance) spend(entries int, bytes int64) {
	if a != nil {
		a.entries.Add(-int64(entries))
		a.bytes.Add(-bytes)
	}
}

func (a *allowance) spent() bool { return a != nil && (a.entries.Load() < 0 || a.bytes.Load() < 0) }

// A policy says how much of a folder is kept.
type policy int

const (
	keepAll     policy = iota // every file that is within the limits on size
	keepSmall                 // what git tracks, and of the rest only small files and modest folders
	keepTracked               // only what git tracks, or the run's start had
)

// A visit is a folder that is being scanned, with all that decides what is kept of it.
type visit struct {
	diskPath
	view
	former    *node   // in the last checkpoint
	wanted    []*node // in the trees whose paths are kept whatever their size
	allowance *allowance
	policy    policy
	// inGit is set in a git folder, and inOwnGit at the top of the workspace's own.
	inGit, inOwnGit bool
}

// A scanner builds the tree of a location as it is on disk. It reads no file's content:
// a file is either as in the last checkpoint, or left for [trees.save] to read.
type scanner struct {
	*trees
	ctx      context.Context
	skipped  []string // absolute paths
	skipName string   // of an undo's temporary files
	began    int64
	workers  chan struct{}
	listed   atomic.Int64 // entries so far
}

// scan returns the location's tree. The caller calls release once it has saved the tree, which reads from folders that
// scan has opened.
func (s *scanner) scan(where location, former *node, wanted []*node) (_ *node, release func(), err error) {
	s.began = time.Now().UnixNano()
	s.workers = make(chan struct{}, max(runtime.GOMAXPROCS(0), 4))
	var roots []*os.Root
	release = func() {
		for _, root := range roots {
			root.Close()
		}
	}
	formers, _ := s.load(former)
	top := func(name, dir string, v visit) *node {
		at, fault := openRoot(dir)
		if fault != nil {
			if !errors.Is(fault, fs.ErrNotExist) && !errors.Is(fault, unix.ENOTDIR) {
				err = fault
			}
			return nil
		}
		roots = append(roots, at.root)
		var stat unix.Stat_t
		if fault := unix.Lstat(dir, &stat); fault != nil {
			err = fault
		}
		v.diskPath = at
		v.former = find(formers, name)
		v.wanted = s.below(wanted, name)
		n := &node{name: name, kind: folder, perm: permOf(&stat)}
		if v.inGit {
			return s.within(gitFolder, n, v, true)
		}
		v.allowance = wholeTree.allowance()
		if whole := s.folder(n, v); !v.allowance.spent() {
			return whole
		}
		v.allowance = nil
		v.policy = keepSmall
		return s.folder(n, v)
	}
	var git *node
	if where.GitDir != "" {
		git = top(gitName, string(where.GitDir), visit{inGit: true, inOwnGit: true})
	}
	work := top(workName, string(where.Workspace), visit{view: s.outerView(where, git)})
	if s.ctx.Err() != nil {
		err = context.Cause(s.ctx)
	}
	root := newFolder("", 0, []*node{git, work})
	root.former = former
	return root, release, err
}

// below returns the child of that name in each of the folders, unless it is missing or omitted.
func (s *scanner) below(folders []*node, name string) (found []*node) {
	for _, n := range folders {
		children, _ := s.load(n) // a checkpoint that cannot be read must not keep another from being taken
		if child := find(children, name); child != nil && !child.omitted() {
			found = append(found, child)
		}
	}
	return found
}

// within scans a folder under a limit. If the folder is over it, only what git tracks or a wanted tree has is
// kept. If there is nothing of that kind, the folder is omitted, unless it is needed.
func (s *scanner) within(l limit, n *node, v visit, needed bool) *node {
	v.allowance = l.allowance()
	if whole := s.folder(n, v); !v.allowance.spent() {
		return whole
	}
	if !needed && !s.needs(v) {
		return omit(n, v.former)
	}
	v.allowance = nil
	v.policy = keepTracked
	return s.folder(n, v)
}

func (s *scanner) needs(v visit) bool { return len(v.wanted) > 0 || !v.inGit && v.tracked() }

func omit(n, former *node) *node {
	omitted := &node{name: n.name, kind: omittedFile, perm: n.perm, stamp: n.stamp}
	if n.kind == folder {
		omitted.kind = omittedFolder
	}
	return unchanged(omitted, former)
}

// unchanged returns the last checkpoint's node if it is the same as n, and otherwise n.
func unchanged(n, former *node) *node {
	trusted := n.stamp.ctime != 0 || n.kind == omittedFolder
	if former.is(n.kind) && former.perm == n.perm && former.stamp == n.stamp && trusted {
		return former
	}
	return n
}

// folder returns n with its children. The result is of no use if the allowance has run out.
func (s *scanner) folder(n *node, v visit) *node {
	if s.ctx.Err() != nil || v.allowance.spent() {
		return n
	}
	if len(v.wanted) > 0 && n.perm&0o500 != 0o500 && os.Geteuid() != 0 && v.root.Chmod(v.name, fileMode(n.perm|0o500)) == nil {
		// The run has made the folder unreadable. It stays readable now, since its files are read later. An undo restores its mode.
		n = &node{name: n.name, kind: folder, perm: n.perm | 0o500}
	}
	formers, err := s.load(v.former)
	if err != nil {
		v.former = nil
	}
	children, err := s.entries(v, formers)
	if err != nil {
		return omit(n, v.former)
	}
	// .git is scanned first, since it and .gitignore decide what git ignores and tracks among the other entries.
	if i := slices.IndexFunc(children, func(n *node) bool { return n.name == ".git" }); i >= 0 && children[i].kind == folder {
		children[i] = s.subfolder(children[i], v.down(s, children[i].name, formers), v.name == ".")
	}
	if !v.inGit {
		v.view = v.enter(s.trees, find(children, ".git"), find(children, ".gitignore"))
	}
	var scanning sync.WaitGroup
	for i, child := range children {
		switch {
		case child.kind == file:
			children[i] = s.file(child, v, formers)
		case child.kind == folder && child.name != ".git":
			s.spawn(&scanning, func() { children[i] = s.subfolder(child, v.down(s, child.name, formers), false) })
		}
	}
	scanning.Wait()
	if v.former.is(folder) && v.former.perm == n.perm && slices.Equal(children, formers) {
		return v.former
	}
	return &node{name: n.name, kind: folder, perm: n.perm, children: children, former: v.former}
}

// spawn runs a job on another thread if one is free, and otherwise at once.
func (s *scanner) spawn(group *sync.WaitGroup, job func()) {
	const few = 300 // up to so many entries, one thread is done before others could start
	if s.listed.Load() < few {
		job()
		return
	}
	select {
	case s.workers <- struct{}{}:
		group.Go(func() {
			job()
			<-s.workers
		})
	default:
		job()
	}
}

func (v visit) down(s *scanner, name string, formers []*node) visit {
	v.diskPath = v.child(name)
	v.view = v.view.down(name, true)
	v.former = find(formers, name)
	v.wanted = s.below(v.wanted, name)
	return v
}

func (s *scanner) subfolder(n *node, v visit, isOwnGit bool) *node {
	holdsObjects := v.inOwnGit && (n.name == "objects" || n.name == "lfs" || n.name == "modules")
	v.inGit = v.inGit || n.name == ".git"
	v.inOwnGit = isOwnGit
	switch {
	case isOwnGit || holdsObjects:
		v.policy = keepAll
		return s.within(gitFolder, n, v, isOwnGit)
	case v.policy == keepTracked && !s.needs(v):
		return omit(n, v.former)
	case v.policy != keepTracked && v.newlyIgnored && !v.inGit:
		v.policy = keepAll
		return s.within(ignoredFolder, n, v, false)
	case v.policy == keepSmall && !v.tracked():
		v.policy = keepAll
		return s.within(crowdedFolder, n, v, false)
	}
	return s.folder(n, v)
}

// file decides whether a file of the folder v is kept.
func (s *scanner) file(n *node, v visit, formers []*node) *node {
	size := n.stamp.size
	keep := v.policy != keepTracked && (size <= smallFile || v.inGit)
	if !keep && size <= hugeFile {
		keep = len(s.below(v.wanted, n.name)) > 0
	}
	if !keep && size <= largeFile && !v.inGit {
		seen := v.view.down(n.name, false)
		keep = v.policy == keepAll && (!seen.ignored || size <= ignoredFile) || seen.tracked()
	}
	if !keep {
		return omit(n, find(formers, n.name))
	}
	v.allowance.spend(0, size)
	if n.source != nil {
		n.source.unlock = n.perm&0o400 == 0 && len(s.below(v.wanted, n.name)) > 0
	}
	return n
}

// entries lists a folder. The folders in it are not yet scanned.
func (s *scanner) entries(v visit, formers []*node) ([]*node, error) {
	dir, err := v.open()
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	var names []string
	for !v.allowance.spent() {
		more, err := dir.Readdirnames(1024)
		names = append(names, more...)
		v.allowance.spend(len(more), 0)
		if err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
	}
	if v.allowance.spent() {
		return nil, nil
	}
	s.listed.Add(int64(len(names)))
	slices.Sort(names)
	children := make([]*node, 0, len(names))
	fd := int(dir.Fd())
	for _, name := range names {
		var stat unix.Stat_t
		err := statAt(fd, name, &stat)
		switch {
		case errors.Is(err, unix.ENOENT), name == s.skipName, strings.Contains(name, sweep.AsideMark):
		case err != nil:
			children = append(children, &node{name: name, kind: omittedFile})
		default:
			if n := s.entry(v.diskPath, name, &stat, find(formers, name)); n != nil {
				children = append(children, n)
			}
		}
	}
	return children, nil
}

// entry returns the node for one entry of a folder. It returns nil for a socket, a device, and a folder of hmz's
// own.
func (s *scanner) entry(in diskPath, name string, stat *unix.Stat_t, former *node) *node {
	perm := permOf(stat)
	seen := stamp{stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano(), stat.Ino}
	tick := 50 * time.Millisecond
	if stat.Ctim.Nsec == 0 {
		tick = 2 * time.Second // this file system may keep times in steps of two seconds
	}
	if seen.ctime > s.began-int64(tick) {
		seen.ctime = 0
	}
	asBefore := former != nil && former.stamp == seen && seen.ctime != 0
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		if asBefore && former.kind == file && former.perm == perm {
			return former
		}
		return &node{name: name, kind: file, perm: perm, stamp: seen, source: new(in.child(name)), former: former}
	case unix.S_IFLNK:
		if asBefore && former.kind == link {
			return former
		}
		target, err := in.root.Readlink(in.child(name).name)
		if err != nil {
			return nil
		}
		return &node{name: name, kind: link, stamp: seen, data: []byte(target), former: former}
	case unix.S_IFIFO:
		return &node{name: name, kind: pipe, perm: perm}
	case unix.S_IFDIR:
		if !slices.Contains(s.skipped, filepath.Join(in.root.Name(), in.name, name)) {
			return &node{name: name, kind: folder, perm: perm}
		}
	}
	return nil
}

func permOf(stat *unix.Stat_t) uint32 { return uint32(stat.Mode & 0o7777) } //nolint:unconvert // it has 16 bits on macOS

// statAt is lstat(2) of an entry in the open folder fd.
func statAt(fd int, name string, stat *unix.Stat_t) error {
	for {
		err := unix.Fstatat(fd, name, stat, unix.AT_SYMLINK_NOFOLLOW)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
