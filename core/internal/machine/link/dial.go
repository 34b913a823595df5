package link

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/backend"
	"hmz.local/core/internal/machine/link/seal"
	"hmz.local/sdk/plugin/failure"
)

const (
	marker = "hmz-anchor: "
	// patience is how long hmz waits for each answer before the link is up.
	patience = 90 * time.Second
	// closeTimeout is how long a far end gets to stop its processes, which takes up to two seconds.
	closeTimeout = 5 * time.Second
)

// bootstrap is the shell script that puts hmz on a far machine. It prints the platform, reads the digest and size of
// the right hmz, and asks for its bytes unless it has that file. It is one line, and holds no text from the user.
const bootstrap = `d=CACHE; echo; echo "MARK$(uname -sm)"; read -r sum size || exit; f=$d/humanize-$sum; ` +
	`whole() { [ -x "$1" ] && s=$({ sha256sum || shasum -a 256; } <"$1" 2>/dev/null) && [ "${s%% *}" = "$sum" ]; }; ` +
	`if whole "$f"; then touch "$f"; else mkdir -p "$d" && : >"$f.$$" && chmod 700 "$f.$$" || exit; echo MARKsend; head -c "$size" >"$f.$$"; ` +
	`whole "$f.$$" || { rm -f "$f.$$"; echo "hmz did not arrive whole in $d, or it cannot be run there, or there is no sha256sum" >&2; exit 1; }; ` +
	`mv "$f.$$" "$f"; find "$d" -maxdepth 1 -name "humanize-*" -mtime +13 -exec rm -f {} + 2>/dev/null; fi; ` +
	`cd 2>/dev/null; `

// One of these is appended to bootstrap. With a port, the script asks for the token, since a token
// sent earlier could be swallowed by head.
const (
	serveOnStreams = `exec "$f" internal anchor serve --stdio`
	serveOnPort    = `echo MARKtoken; exec "$f" internal anchor serve --listen :0 --token-stdin`
)

// Dial puts hmz on a leased machine if need be, and links to it. The new link ends any earlier link with the same key.
func Dial(ctx context.Context, lease backend.Lease, key string) (*Link, error) {
	facts, cache := lease.Facts(), `$HOME/.cache/humanize`
	if facts.Contained {
		cache = "/tmp/humanize"
	}
	line := bootstrap + serveOnStreams
	if facts.Address != "" {
		line = bootstrap + serveOnPort
	}
	cmd := lease.Shell(strings.NewReplacer("CACHE", cache, "MARK", marker).Replace(line))
	return dial(ctx, cmd, facts.Name, key, func(t *transport) (io.ReadWriteCloser, error) {
		if err := t.handshake(); err != nil || facts.Address == "" {
			return t, err
		}
		return t.callListener(ctx, facts.Address)
	})
}

// Child starts hmz as a child of this process, and links to it.
func Child(ctx context.Context, name string) (*Link, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, "internal", "anchor", "serve", "--stdio")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // a session of its own keeps the terminal's Ctrl-C from it
	return dial(ctx, cmd, name, rand.Text(), func(t *transport) (io.ReadWriteCloser, error) {
		_, err := t.readMarked()
		return t, err
	})
}

// dial starts cmd, calls reach to get a stream to the far hmz, and makes a link over that.
func dial(ctx context.Context, cmd *exec.Cmd, name, key string, reach func(*transport) (io.ReadWriteCloser, error)) (*Link, error) {
	t, err := launch(cmd)
	if err != nil {
		return nil, failure.New(failure.Missing, "cannot reach %s: %v", name, err)
	}
	defer context.AfterFunc(ctx, t.kill)()
	var l *Link
	stream, err := reach(t)
	if err == nil {
		l, err = open(ctx, stream, name, key, t.said)
	}
	if err == nil {
		return l, nil
	}
	t.Close()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if _, named := errors.AsType[*failure.Error](err); named {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return nil, failure.New(failure.Dropped, "cannot reach %s: %s", name, cmp.Or(t.said(), err.Error()))
}

// A transport is the command, such as ssh, whose standard streams lead to the far end.
type transport struct {
	*bufio.Reader
	io.WriteCloser
	cmd     *exec.Cmd
	closing sync.Once

	mu     sync.Mutex
	stderr machine.Excerpt
}

type stderrOf struct{ *transport }

func (t stderrOf) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stderr.Write(data)
}

// said returns the end of what the command has written to stderr.
func (t *transport) said() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ReplaceAll(t.stderr.String(), "\r", ""))
}

func launch(cmd *exec.Cmd) (t *transport, err error) {
	t = &transport{cmd: cmd, stderr: machine.Excerpt{Tail: 2 << 10}}
	cmd.Stderr = stderrOf{t}
	cmd.WaitDelay = 100 * time.Millisecond // ssh's shared connection may keep the pipe open after the command ends
	if t.WriteCloser, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	t.Reader = bufio.NewReaderSize(output, 64<<10)
	return t, cmd.Start()
}

// kill sends SIGTERM before SIGKILL, so that srun can end its job step.
func (t *transport) kill() {
	_ = t.cmd.Process.Signal(syscall.SIGTERM)
	time.AfterFunc(time.Second, func() { _ = t.cmd.Process.Kill() })
}

// Close ends the far end's input, and waits for it to go.
func (t *transport) Close() error {
	t.closing.Do(func() {
		t.WriteCloser.Close()
		defer time.AfterFunc(closeTimeout, t.kill).Stop()
		_ = t.cmd.Wait() // its stderr explains a failure better than its status
	})
	return nil
}

// handshake is the near side of [bootstrap].
func (t *transport) handshake() error {
	system, err := t.readMarked()
	if err != nil {
		return err
	}
	hmz, err := hmzFor(strings.NewReplacer(" ", "/", "x86_64", "amd64", "aarch64", "arm64").Replace(strings.ToLower(system)))
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(t, hmz.digest, hmz.size); err != nil {
		return err
	}
	word, err := t.readMarked()
	if err != nil || word != "send" {
		return err
	}
	if _, err := io.Copy(t, hmz.content()); err != nil {
		return err
	}
	_, err = t.readMarked()
	return err
}

// readMarked returns the rest of the next line that has the marker. It skips whatever a login shell prints.
func (t *transport) readMarked() (string, error) {
	late := time.AfterFunc(patience, t.kill)
	for {
		line, err := t.ReadSlice('\n')
		if _, said, marked := strings.Cut(string(line), marker); marked && err == nil {
			late.Stop()
			return strings.TrimSpace(said), nil
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			if !late.Stop() {
				return "", fmt.Errorf("it did not answer within %s", patience)
			}
			return "", errors.New("it hung up without a word; see that its ~/.profile does not exit or exec another shell")
		}
	}
}

// listening is followed, on a listener's standard output, by its address.
const listening = "listening on "

// Listen announces a listener, and serves each connection that holds the token until ctx ends.
func Listen(ctx context.Context, listener net.Listener, token seal.Key, exports []Export, out io.Writer, log *slog.Logger) {
	_, _ = fmt.Fprintf(out, "%s%s%s\n", marker, listening, listener.Addr()) // it does no harm if nobody reads this
	token.Accept(ctx, listener, log, func(c net.Conn) {
		if err := Serve(ctx, c, exports...); err != nil {
			log.Error("cannot serve", "from", c.RemoteAddr(), "cause", err)
		}
	})
}

// A Dialer connects to a listener.
type Dialer func(ctx context.Context) (net.Conn, error)

// TCP returns a dialer for HOST:PORT.
func TCP(address string) Dialer {
	return func(ctx context.Context) (net.Conn, error) {
		return (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, "tcp", address)
	}
}

// Call links to a far hmz that is in [Listen].
func Call(ctx context.Context, dialer Dialer, token seal.Key, name string) (*Link, error) {
	stream, err := dialer.seal(ctx, token)
	var l *Link
	if err == nil {
		l, err = open(ctx, stream, name, rand.Text(), func() string { return "" })
	}
	_, named := errors.AsType[*failure.Error](err)
	switch {
	case err == nil:
		return l, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case named:
		return nil, fmt.Errorf("%s: %w", name, err)
	case errors.Is(err, seal.ErrInvalid):
		return nil, failure.New(failure.Denied, "%s: %v; set HUMANIZE_TOKEN to the one that it serves with", name, err)
	}
	return nil, failure.New(failure.Dropped, "cannot reach %s: %v", name, err)
}

// A bufferedConn is a connection whose reads go through a buffer that may already hold its next bytes.
type bufferedConn struct {
	io.Reader
	io.WriteCloser
}

// seal connects, proves the token, and reads past the far end's announcement.
func (dialer Dialer) seal(ctx context.Context, token seal.Key) (io.ReadWriteCloser, error) {
	c, err := dialer(ctx)
	if err == nil {
		c, err = token.Call(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { c.Close() })()
	_ = c.SetReadDeadline(time.Now().Add(patience))
	in := bufio.NewReaderSize(c, 64<<10)
	if _, err := in.Discard(len(serving) + 2); err != nil {
		c.Close()
		return nil, fmt.Errorf("it took the token and did not serve; see its log: %w", err)
	}
	return bufferedConn{in, c}, c.SetReadDeadline(never)
}

// callListener gives a new token to the listener that the transport has started, and connects to it at
// host. The listener lasts as long as the transport's input, which closing the result closes.
func (t *transport) callListener(ctx context.Context, host string) (io.ReadWriteCloser, error) {
	token := rand.Text()
	if _, err := fmt.Fprintln(t, token); err != nil {
		return nil, err
	}
	address, err := t.readMarked()
	if err != nil {
		return nil, err
	}
	_, port, err := net.SplitHostPort(strings.TrimPrefix(address, listening))
	if err != nil {
		return nil, err
	}
	stream, err := TCP(net.JoinHostPort(host, port)).seal(ctx, seal.NewKey(token))
	if err != nil {
		return nil, failure.New(failure.Dropped, "%v; open its ports to this machine, or write via: srun", err)
	}
	return sideConn{stream, t}, nil
}

// A sideConn is a connection to a listener, with the transport that keeps that listener alive.
type sideConn struct {
	io.ReadWriteCloser
	transport *transport
}

func (b sideConn) Close() error { return errors.Join(b.ReadWriteCloser.Close(), b.transport.Close()) }
