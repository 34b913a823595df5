package link

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"io/fs"
	"time"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
)

// A dir is a folder on the far machine. Nothing stays open there: each call opens the folder again.
type dir struct {
	Machine
	path  string
	fence *layout.Request // nil unless it comes from Fenced
}

// A Target names a file in a far folder. It is exported because gob skips an embedded field of an unexported type.
type Target struct {
	Dir, Name string
	Fence     *layout.Request // of a read or a write; may be nil
}

// files returns d, restricted to the target's fence if it has one.
func (t Target) files(d machine.Dir) machine.Files {
	if t.Fence == nil {
		return d
	}
	return d.Fenced(*t.Fence)
}

// in opens the target's folder, and calls do with it.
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

// Lock holds the lock for as long as its call is open, so a lost link releases it.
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

const chunkSize = 256 << 10

type (
	readCall   struct{ Target }
	unpackCall struct{ Target }
	packCall   struct {
		Target
		Choice bundle.Choice
	}
)

// A chunkWriter sends the data of a download. A download is a series of chunks, then an empty chunk,
// and then the call's reply.
type chunkWriter struct {
	ctx context.Context //nolint:containedctx // a Writer has no other way to get it
	*conn
}

func (w chunkWriter) Write(data []byte) (int, error) {
	if w.ctx.Err() != nil || len(data) == 0 {
		return 0, w.ctx.Err()
	}
	return len(data), w.send(data)
}

// download sends, in chunks, all that write writes.
func (s *server) download(c *conn, write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(chunkWriter{s.untilHangUp(c), c}, chunkSize)
	err := write(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	_ = c.send([]byte{}) // if this fails, so does the reply
	return err
}

// A chunkReader reads a download, and at its end decodes the call's reply into reply.
type chunkReader struct {
	link *Link
	*conn
	reply         any
	chunk, unread []byte
	err           error
}

func (r *chunkReader) Read(buffer []byte) (int, error) {
	for len(r.unread) == 0 && r.err == nil {
		r.err = r.link.explainError(r.decoder.Decode(&r.chunk))
		if r.err == nil && len(r.chunk) == 0 {
			r.err = cmp.Or(r.link.explainError(r.await(r.reply)), io.EOF)
		}
		r.unread = r.chunk
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(buffer, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

type file struct {
	*chunkReader
	info info
}

func (f file) Stat() (fs.FileInfo, error) { return f.info, nil }

func (d dir) Open(name string) (fs.File, error) {
	var opened file
	l, c, err := d.begin(d.Life, readCall{d.at(name)}, &opened.info)
	if err != nil {
		return nil, err
	}
	opened.chunkReader = &chunkReader{link: l, conn: c, reply: new(bool)}
	return opened, nil
}

func (c readCall) serve(s *server, to *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) (bool, error) {
		opened, err := c.files(d).Open(c.Name)
		if err != nil {
			return false, err
		}
		defer opened.Close()
		found, err := infoOf(opened.Stat())
		if err != nil || to.answer(found, nil) != nil {
			return false, err
		}
		return done, s.download(to, func(w io.Writer) (err error) {
			if found.Mode().IsRegular() {
				_, err = io.Copy(w, opened)
			}
			return err
		})
	})
}

func (d dir) Pack(w io.Writer, choice bundle.Choice) (unmatched []string, err error) {
	l, c, err := d.begin(d.Life, packCall{d.at(""), choice}, nil)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	_, err = io.CopyBuffer(w, struct{ io.Reader }{&chunkReader{link: l, conn: c, reply: &unmatched}}, make([]byte, chunkSize))
	return unmatched, err
}

func (c packCall) serve(s *server, to *conn) (unmatched any, err error) {
	err = s.download(to, func(w io.Writer) (err error) {
		unmatched, err = in(s, c.Target, func(d machine.Dir) ([]string, error) { return d.Pack(w, c.Choice) })
		return err
	})
	return unmatched, err
}

func (d dir) Unpack(r io.Reader) error {
	l, c, err := d.begin(d.Life, unpackCall{d.at("")}, nil)
	if err != nil {
		return err
	}
	return l.upload(d.Life, c, r, new(bool))
}

// upload sends r as the rest of a call, and waits for its reply.
func (l *Link) upload(ctx context.Context, c *conn, r io.Reader, reply any) error {
	defer c.Close()
	buffered := bufio.NewWriterSize(struct{ io.Writer }{c}, chunkSize)
	_, err := buffered.ReadFrom(r)
	// If these fail, the link has failed, and await says so.
	_ = buffered.Flush()
	_ = c.CloseWrite()
	if answered := l.await(ctx, c, reply); err == nil || l.Lost() {
		return answered
	}
	return err
}

func (c unpackCall) serve(s *server, from *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) (bool, error) { return done, d.Unpack(from) })
}
