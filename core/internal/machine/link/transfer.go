package link

import (
	"bufio"
	"context"
	"io"
	"io/fs"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
)

const chunkSize = 256 << 10

type (
	readCall   struct{ Target }
	unpackCall struct{ Target }
	packCall   struct {
		Target
		Choice bundle.Choice
	}
)

// A download comes as chunks, an empty one, and then the call's reply.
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

// download sends what write writes.
func (s *server) download(c *conn, write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(chunkWriter{s.untilHangUp(c), c}, chunkSize)
	err := write(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	_ = c.send([]byte{}) // so will the reply fail
	return err
}

type chunkReader struct {
	link *Link
	*conn
	reply         any
	chunk, unread []byte
	err           error
}

func (r *chunkReader) Read(buffer []byte) (int, error) {
	for len(r.unread) == 0 && r.err == nil {
		if r.err = r.link.blame(r.decoder.Decode(&r.chunk)); r.err == nil && len(r.chunk) == 0 {
			if r.err = r.link.blame(r.await(r.reply)); r.err == nil {
				r.err = io.EOF
			}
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
	_, _ = buffered.Flush(), c.CloseWrite() // if the link has failed, the wait says so
	if answered := l.await(ctx, c, reply); err == nil || l.Lost() {
		return answered
	}
	return err
}

func (c unpackCall) serve(s *server, from *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) (bool, error) { return done, d.Unpack(from) })
}
