package link

import (
	"context"
	"io"
	"io/fs"
	"time"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
)

// A dir is a far folder, which each call opens anew.
type dir struct {
	Machine
	path  string
	fence *layout.Request // nil unless it comes from Fenced
}

// A Target is a name in a far folder. gob would drop it from a call if it were unexported.
type Target struct {
	Dir, Name string
	Fence     *layout.Request // of a read or a write; may be nil
}

// files returns as much of d as the target's fence allows.
func (t Target) files(d machine.Dir) machine.Files {
	if t.Fence == nil {
		return d
	}
	return d.Fenced(*t.Fence)
}

// in calls do with the target's folder.
func in[T any](s *server, t Target, do func(machine.Dir) (T, error)) (any, error) {
	d, err := s.openDir(t.Dir)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return do(d)
}

type (
	statCall     struct{ Target }
	readDirCall  struct{ Target }
	readLinkCall struct{ Target }
	mkdirCall    struct{ Target }
	removeCall   struct{ Target }
	lockCall     struct{ Target }
	writeCall    struct {
		Target
		Content []byte
	}
	inheritCall struct {
		Target
		Heirs []machine.Heir
	}
	syncCall struct {
		Target
		Names []string
	}
	sumCall struct {
		Target
		Names []string
	}
	listCall struct {
		Target
		Choice bundle.Choice
	}
)

// OpenDir implements [machine.Machine].
func (m Machine) OpenDir(path string) (machine.Dir, error) {
	d := dir{Machine: m, path: path}
	if _, err := d.Lstat("."); err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return d, nil
}

func (d dir) at(name string) Target { return Target{d.path, name, d.fence} }
func (dir) Close() error            { return nil }

func (d dir) Lstat(name string) (fs.FileInfo, error) {
	var found info
	err := d.ask(d.Life, statCall{d.at(name)}, &found)
	return found, err
}

func (c statCall) serve(s *server, _ *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) (info, error) { return infoOf(d.Lstat(c.Name)) })
}

func (d dir) ReadDir(name string) (entries []fs.DirEntry, err error) {
	var infos []info
	err = d.ask(d.Life, readDirCall{d.at(name)}, &infos)
	for _, entry := range infos {
		entries = append(entries, fs.FileInfoToDirEntry(entry))
	}
	return entries, err
}

func (c readDirCall) serve(s *server, _ *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) (infos []info, err error) {
		entries, err := fs.ReadDir(d, c.Name)
		for _, entry := range entries {
			infos = append(infos, info{Base: entry.Name(), Bits: entry.Type()})
		}
		return infos, err
	})
}

func (d dir) ReadLink(name string) (target string, err error) {
	err = d.ask(d.Life, readLinkCall{d.at(name)}, &target)
	return target, err
}

func (c readLinkCall) serve(s *server, _ *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) (string, error) { return d.ReadLink(c.Name) })
}

func (d dir) WriteFile(name string, content []byte) error {
	return d.ask(d.Life, writeCall{d.at(name), content}, new(bool))
}

func (c writeCall) serve(s *server, _ *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) (bool, error) { return done, c.files(d).WriteFile(c.Name, c.Content) })
}

func (d dir) Fenced(request layout.Request) machine.Files {
	d.fence = &request
	return d
}

func (d dir) Inherit(heirs []machine.Heir) error {
	return d.ask(d.Life, inheritCall{d.at(""), heirs}, new(bool))
}

func (c inheritCall) serve(s *server, _ *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) (bool, error) { return done, d.Inherit(c.Heirs) })
}

func (d dir) Sync(names []string) error { return d.ask(d.Life, syncCall{d.at(""), names}, new(bool)) }

func (c syncCall) serve(s *server, _ *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) (bool, error) { return done, d.Sync(c.Names) })
}

func (d dir) MkdirAll(name string) error { return d.ask(d.Life, mkdirCall{d.at(name)}, new(bool)) }

func (c mkdirCall) serve(s *server, _ *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) (bool, error) { return done, d.MkdirAll(c.Name) })
}

func (d dir) RemoveAll(name string) error { return d.ask(d.Life, removeCall{d.at(name)}, new(bool)) }

func (c removeCall) serve(s *server, _ *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) (bool, error) { return done, d.RemoveAll(c.Name) })
}

func (d dir) Sum(ctx context.Context, names []string) (sum string, err error) {
	err = d.ask(ctx, sumCall{d.at(""), names}, &sum)
	return sum, err
}

func (c sumCall) serve(s *server, from *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) (string, error) { return d.Sum(s.untilHangUp(from), c.Names) })
}

func (d dir) List(choice bundle.Choice) (entries []bundle.Entry, err error) {
	err = d.ask(d.Life, listCall{d.at(""), choice}, &entries)
	return entries, err
}

func (c listCall) serve(s *server, _ *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) ([]bundle.Entry, error) { return d.List(c.Choice) })
}

// Lock lasts as long as its call, and so no longer than the link.
func (d dir) Lock(name string) (io.Closer, error) {
	_, c, err := d.begin(d.Life, lockCall{d.at(name)}, new(bool))
	if err != nil {
		return nil, err
	}
	return unlocker{c}, nil
}

type unlocker struct{ *conn }

// Close waits until the lock is free for another.
func (u unlocker) Close() error {
	_ = u.CloseWrite() // if the link is lost, so is the lock
	_, _ = io.Copy(io.Discard, u.conn)
	return nil
}

func (c lockCall) serve(s *server, from *conn) (any, error) {
	lock, err := in(s, c.Target, func(d machine.Dir) (io.Closer, error) { return d.Lock(c.Name) })
	if err == nil {
		defer lock.(io.Closer).Close()
		err = from.answer(done, nil)
		<-s.untilHangUp(from).Done()
	}
	return nil, err
}

// An info is an [fs.FileInfo] on the wire.
type info struct {
	Base    string
	Bits    fs.FileMode
	Bytes   int64
	Changed time.Time
}

func infoOf(found fs.FileInfo, err error) (info, error) {
	if err != nil {
		return info{}, err
	}
	return info{found.Name(), found.Mode(), found.Size(), found.ModTime()}, nil
}

func (i info) Name() string       { return i.Base }
func (i info) Size() int64        { return i.Bytes }
func (i info) Mode() fs.FileMode  { return i.Bits }
func (i info) ModTime() time.Time { return i.Changed }
func (i info) IsDir() bool        { return i.Bits.IsDir() }
func (info) Sys() any             { return nil }
