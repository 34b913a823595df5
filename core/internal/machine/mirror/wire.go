package mirror

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"syscall"

	"hmz.local/sdk/plugin/failure"
)

type verb uint8

const (
	verbOpen verb = iota + 1
	verbSync
	verbClose
	verbScan
	verbGet
	verbApply
)

// A call goes from the host to the near end, which gives an answer.
type call struct {
	Verb                 verb
	Target, Dir          string
	Force, Full, Discard bool
}

type answer struct {
	Dir     string
	Notices []string
	Failure *failure.Error
}

// A request goes from the near end to the far one. A scan is answered by a series of replies, a get by
// chunks, and any other request by one reply. An edit that needs content is followed by chunks.
type request struct {
	Verb verb
	Edit edit
	Full bool
}

type reply struct {
	Stamp   stamp
	Changes []change
	More    bool
	Fault   *fault
}

type chunk struct {
	Data  []byte
	Last  bool
	Fault *fault
}

// A wire is a stream between the ends. One goroutine may send while another receives.
type wire struct {
	in      *bufio.Reader
	out     *bufio.Writer
	decoder *gob.Decoder
	encoder *gob.Encoder

	sending, receiving []byte
	lost               error // the first failure to receive
}

const chunkSize = 128 << 10

func newWire(conn io.ReadWriter) *wire {
	w := &wire{
		in: bufio.NewReaderSize(conn, chunkSize), out: bufio.NewWriterSize(conn, chunkSize),
		sending: make([]byte, chunkSize), receiving: make([]byte, chunkSize),
	}
	w.decoder, w.encoder = gob.NewDecoder(w.in), gob.NewEncoder(w.out)
	return w
}

// send and flush fail only on a broken stream, which receive then reports.
func (w *wire) send(message any) bool { return w.encoder.Encode(message) == nil }
func (w *wire) flush()                { _ = w.out.Flush() }

func (w *wire) receive(message any) bool {
	if w.lost == nil {
		w.lost = w.decoder.Decode(message)
	}
	return w.lost == nil
}

// sendFile sends no more than the file holds now, so that a growing log ends.
func (w *wire) sendFile(t *tree, name string) {
	file, size, err := t.open(name)
	if err != nil {
		w.send(chunk{Last: true, Fault: faultOf(err)})
		return
	}
	defer file.Close()
	for last := false; !last; {
		n, err := file.Read(w.sending[:min(size, chunkSize)])
		size -= int64(n)
		last = err != nil || size == 0
		if errors.Is(err, io.EOF) {
			err = nil
		}
		if !w.send(chunk{w.sending[:n], last, faultOf(err)}) {
			return
		}
	}
}

// receiveFile reads all of a file's chunks even if writing fails, to stay in step.
func (w *wire) receiveFile(to io.Writer) (err error) {
	for {
		c := chunk{Data: w.receiving[:0]}
		if !w.receive(&c) {
			return fs.ErrClosed
		}
		if c.Fault != nil {
			err = c.Fault
		}
		if err == nil {
			_, err = to.Write(c.Data)
		}
		if c.Last {
			return err
		}
	}
}

// A fault says why one name could not be copied.
type fault struct {
	Cause cause
	Text  string
}

type cause uint8

const (
	failed   cause = iota
	moved          // it is no longer as it was last seen
	denied         // trying again would not help
	occupied       // the folder cannot be removed, since it holds something that is not mirrored
	tooMany
)

func (f *fault) Error() string { return f.Text }

func faultOf(err error) *fault {
	if err == nil {
		return nil
	}
	if f, ok := errors.AsType[*fault](err); ok {
		return f
	}
	f := &fault{Text: err.Error()}
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ENOENT, syscall.ENOTDIR, syscall.EEXIST, syscall.EISDIR, syscall.ELOOP:
		f.Cause = moved
	case syscall.EACCES, syscall.EPERM, syscall.EROFS, syscall.EBUSY: // a fence's mounts cause the last two
		f.Cause = denied
		f.Text = errno.Error()
	case syscall.ENOTEMPTY:
		f.Cause = occupied
	}
	return f
}

func errMoved(name string) error { return &fault{moved, name + " changed meanwhile"} }

// unlessUnreadable drops an error that only means that a name cannot be read now. The name then stays
// as it was last seen.
func unlessUnreadable(err error) error {
	if cause := faultOf(err).Cause; cause == denied || cause == moved {
		return nil
	}
	return err
}
