// Package link makes a [machine.Machine] of any stream that has hmz at its far end, and serves that far end. Each call
// is a stream of its own, multiplexed over the link: a request, and then whatever follows it.
//
// The far end is `hmz internal anchor serve --stdio`, under ssh, docker exec or srun. hmz copies itself there as
// humanize-DIGEST, and checks the digest at every connection. The streams are yamux's and the requests are gob, so
// output and files flow as plain bytes. Both ends are built from one source, and the protocol is not a public one.
// Of this machine's ports, the far end can reach only the gateway's.
//
// With Slurm's `via: tcp`, srun only starts a listener on a free port of all the node's addresses, and passes it a
// random token on its input. hmz dials the node, and the listener ends with the link.
package link

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// protocol must be raised with any change to the calls.
const protocol = 3

// A call is a request, with the method that serves it at the far end. The method's result is sent as
// the call's last message, unless both the reply and the error are nil.
type call interface {
	serve(s *server, c *conn) (reply any, err error)
}

// wirePrefix starts the name of each call on the wire. By default gob would use the Go
// package and type, and then moving or renaming a call would break links to other builds.
const wirePrefix = "hmz.local/core/internal/machine/anchor."

var register = sync.OnceFunc(func() {
	for name, c := range map[string]call{
		"hello": hello{}, "startCall": startCall{}, "attachCall": attachCall{}, "probeCall": probeCall{}, "jobsCall": jobsCall{},
		"privateDirCall": privateDirCall{}, "logCall": logCall{}, "findCall": findCall{}, "sendCall": sendCall{},
		"forwardCall": forwardCall{}, "explainCall": explainCall{}, "furnishCall": fillCopyCall{}, "changeCopyCall": changeCopyCall{},
		"statCall": statCall{}, "readDirCall": readDirCall{}, "readLinkCall": readLinkCall{}, "readCall": readCall{},
		"writeCall": writeCall{}, "mkdirCall": mkdirCall{}, "removeCall": removeCall{}, "lockCall": lockCall{}, "sumCall": sumCall{},
		"listCall": listCall{}, "packCall": packCall{}, "unpackCall": unpackCall{}, "inheritCall": inheritCall{}, "syncCall": syncCall{},
		"globCall": globCall{}, "existsCall": existsCall{},
	} {
		gob.RegisterName(wirePrefix+name, c)
	}
})

// sessionConfig makes either end give up on a link within a minute of its falling silent.
func sessionConfig() *yamux.Config {
	register()
	return &yamux.Config{
		AcceptBacklog: 1024, EnableKeepAlive: true, KeepAliveInterval: 10 * time.Second, ConnectionWriteTimeout: 45 * time.Second,
		MaxStreamWindowSize: 4 << 20, LogOutput: io.Discard,
	}
}

// A conn is one call. It carries messages, and may go on with plain bytes.
type conn struct {
	*yamux.Stream
	in      *bufio.Reader
	decoder *gob.Decoder

	sending sync.Mutex
	encoder *gob.Encoder
}

func newConn(stream *yamux.Stream) *conn {
	in := bufio.NewReader(stream)
	return &conn{Stream: stream, in: in, decoder: gob.NewDecoder(in), encoder: gob.NewEncoder(stream)}
}

// errCut reports that the whole link has ended. yamux would report that as the plain end of each stream.
var errCut = errors.New("the link was lost")

func (c *conn) Read(buffer []byte) (int, error) {
	n, err := c.in.Read(buffer)
	if err != nil && c.Session().IsClosed() {
		err = errCut
	}
	return n, err
}

func (c *conn) send(message any) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.encoder.Encode(message)
}

// CloseWrite closes the sending half, which is all that yamux's Close does.
func (c *conn) CloseWrite() error { return c.Stream.Close() }

// Close also drains the stream, or the other end could wait for ever to send the rest.
func (c *conn) Close() error {
	err := c.Stream.Close()
	go func() { _, _ = io.Copy(io.Discard, c.Stream) }()
	return err
}

// A fault is an error on the wire. The zero fault is none.
type fault struct {
	Message  string
	Kind     failure.Kind
	Sentinel int // the index in sentinels plus one, or 0
}

var sentinels = []error{fs.ErrNotExist, fs.ErrPermission, machine.ErrOutside, machine.ErrLocked}

func faultOf(err error) fault {
	if err == nil {
		return fault{}
	}
	f := fault{Message: err.Error(), Kind: failure.KindOf(err)}
	if bare, ok := err.(*fs.PathError); ok { //nolint:errorlint // only an unwrapped one, whose caller knows the path
		f.Message = bare.Err.Error()
	}
	for i, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			f.Sentinel = i + 1
		}
	}
	return f
}

func (f fault) err() error {
	if f.Kind == "" {
		return nil
	}
	return farError(f)
}

type farError fault

func (e farError) Error() string { return e.Message }
func (e farError) Unwrap() error { return failure.New(e.Kind, "%s", e.Message) }
func (e farError) Is(target error) bool {
	return e.Sentinel > 0 && e.Sentinel <= len(sentinels) && target == sentinels[e.Sentinel-1]
}

// answer sends a call's error, or the lack of one, and then any reply.
func (c *conn) answer(reply any, err error) error {
	if sendErr := c.send(faultOf(err)); sendErr != nil || err != nil || reply == nil {
		return sendErr
	}
	return c.send(reply)
}

// await reads what answer sent. An error that is not a [farError] means that the link has failed.
func (c *conn) await(reply any) error {
	var f fault
	if err := c.decoder.Decode(&f); err != nil {
		return err
	}
	if f.Kind != "" || reply == nil {
		return f.err()
	}
	return c.decoder.Decode(reply)
}

// done is the reply of a call that has no result.
const done = true
