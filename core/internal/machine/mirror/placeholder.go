package mirror

import (
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"
)

const (
	// eagerSize is the most that crosses before it is read.
	eagerSize = 1 << 20
	// fillTimeout is short of the 45 s after which the kernel lets an open go on.
	fillTimeout = 35 * time.Second
	staleText   = "hmz could not fetch this file from the target, and this is not its content. Read it with a command instead.\n"
)

// A placeholder is a sparse file under a lease, to be filled when something opens it.
type placeholder struct {
	file  *os.File
	name  string // at the far end
	stamp stamp
}

// placeholders has a lock of its own, so that an open need not wait for a sync.
type placeholders struct {
	link    *yamux.Session
	room    int
	changed atomic.Bool // since they were last saved

	mu      sync.Mutex // guards the rest, and keeps a scan from seeing a file half filled
	waiting map[uint64]*placeholder
	filled  []filling
	stale   []change
}

type filling struct {
	name          string
	before, after stamp
}

func newPlaceholders(link *yamux.Session) *placeholders {
	p := &placeholders{link: link, waiting: map[uint64]*placeholder{}}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
		p.room = int(min(limit.Cur/2, 4096))
	}
	opens := make(chan os.Signal, 1)
	signal.Notify(opens, syscall.SIGIO)
	go func() {
		for range opens {
			go p.fillWanted(time.Now().Add(fillTimeout))
		}
	}()
	return p
}

// place makes an edit with a placeholder, if it can.
func (p *placeholders) place(t *tree, e edit) (now stamp, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) >= p.room {
		return now, false
	}
	file, err := t.createPart(e.Name)
	if err != nil {
		return now, false
	}
	now, err = t.install(e, file, func(io.Writer) error {
		if !lease(file) {
			return syscall.ENOTSUP
		}
		return file.Truncate(e.New.Size)
	})
	if err != nil {
		file.Close()
		return now, false
	}
	t.set(e.Name, now)
	p.waiting[now.Inode] = &placeholder{file, e.Name, now}
	p.changed.Store(true)
	return now, true
}

// follow notes a mode that came from the far end.
func (p *placeholders) follow(e edit, now stamp) {
	if !e.ModeOnly {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if one := p.waiting[now.Inode]; one != nil {
		one.stamp = now
	}
}

func (p *placeholders) fillWanted(deadline time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, one := range p.waiting {
		if wanted(one.file) {
			p.fill(one, deadline)
		}
	}
}

// fill writes in place, since the open that waits has found this inode already.
func (p *placeholders) fill(one *placeholder, deadline time.Time) {
	before, _ := stampOpen(one.file)
	if err := p.download(one, deadline); err != nil {
		p.spoil(one)
		return
	}
	after, _ := stampOpen(one.file)
	if before.Mode == after.Mode {
		p.filled = append(p.filled, filling{one.name, before, after})
	}
	p.release(one)
}

func (p *placeholders) download(one *placeholder, deadline time.Time) error {
	stream, err := p.link.Open()
	if err != nil {
		return err
	}
	defer stream.Close()
	_ = stream.SetDeadline(deadline) // never fails
	w := newWire(stream)
	w.send(request{Verb: verbGet, Edit: edit{Name: one.name}})
	w.flush()
	if err := w.receiveFile(one.file); err != nil {
		return err
	}
	size, _ := one.file.Seek(0, io.SeekCurrent)
	if err := one.file.Truncate(size); err != nil { // theirs may have shrunk since
		return err
	}
	return setMtime(one.file, one.stamp.Mtime)
}

// spoil leaves words for whoever opens the file, where there would be zeros.
func (p *placeholders) spoil(one *placeholder) {
	_ = one.file.Truncate(0) // if these fail it is still stale, and is removed
	_, _ = one.file.WriteAt([]byte(staleText), 0)
	_ = setMtime(one.file, one.stamp.Mtime) // so that any later write shows
	now, _ := stampOpen(one.file)
	p.stale = append(p.stale, change{one.name, now})
	p.release(one)
}

func (p *placeholders) release(one *placeholder) {
	delete(p.waiting, one.stamp.Inode)
	p.changed.Store(true)
	one.file.Close()
}

func (p *placeholders) abandon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, one := range p.waiting {
		p.spoil(one)
	}
}

func (p *placeholders) list() []change {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := slices.Clone(p.stale)
	for _, one := range p.waiting {
		all = append(all, change{one.name, one.stamp})
	}
	return all
}
