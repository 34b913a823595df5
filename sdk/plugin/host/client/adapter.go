// Package client is the host's side of the adapter protocol: it launches an
// adapter, opens sessions on it, and starts processes for them through a [Host].
package client

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/wire"
)

const (
	startTimeout = 20 * time.Second
	// maxSocketDir leaves room, in the 104 bytes of a socket's address, for the
	// folder that Launch adds and the name that go-plugin adds.
	maxSocketDir = 60
)

// An Adapter is a running adapter process. It is safe for concurrent use.
type Adapter struct {
	path     string
	process  *goplugin.Client
	rpc      wire.AdapterClient
	exited   <-chan struct{}
	lifeline *os.File
	stderr   *head
}

// Launch starts the adapter at path. Its socket lies under privateDir, and only
// until the host has connected, so nobody else can ever dial it.
func Launch(ctx context.Context, path, privateDir string) (*Adapter, error) {
	a := &Adapter{path: path, stderr: &head{limit: 2 << 10}}
	if err := a.start(ctx, privateDir); err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		reason, _, _ := strings.Cut(err.Error(), "\n") // go-plugin goes on with a page of guesses
		return nil, failure.New(failure.Adapter, "adapter %s did not start: %s%s", path, reason, a.stderr.quote())
	}
	return a, nil
}

func (a *Adapter) start(ctx context.Context, privateDir string) error {
	if len(privateDir) > maxSocketDir {
		privateDir = "/tmp"
	}
	socketDir, err := os.MkdirTemp(privateDir, "adapter-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(socketDir)

	theirEnd, ourEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirEnd.Close()
	a.lifeline = ourEnd

	// Only the launch is bound to ctx: a stopped run still needs its adapter
	// to interrupt the turns.
	launchCtx, abandon := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, abandon)()
	command := exec.CommandContext(launchCtx, a.path)
	command.Env = append(scrubbedEnv(), wire.LifelineEnv+"=3", goplugin.EnvUnixSocketDir+"="+socketDir)
	command.ExtraFiles = []*os.File{theirEnd}
	command.Dir = filepath.Dir(socketDir)
	// Its own session keeps the terminal's signals from it.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	deadline := time.AfterFunc(startTimeout, abandon)
	defer deadline.Stop()

	a.process = goplugin.NewClient(a.config(command))
	if err := a.connect(); err != nil {
		if launchCtx.Err() != nil {
			err = errors.New("it did not answer within " + startTimeout.String())
		}
		a.Close()
		return err
	}
	return nil
}

func (a *Adapter) config(command *exec.Cmd) *goplugin.ClientConfig {
	return &goplugin.ClientConfig{
		HandshakeConfig:  wire.Handshake(plugin.Protocol),
		Plugins:          goplugin.PluginSet{wire.PluginName: dispenser{adapter: a}},
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		Cmd:              command,
		SkipHostEnv:      true,
		Stderr:           a.stderr,
		Logger:           hclog.NewNullLogger(),
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(wire.MaxMessage)),
			grpc.WithStaticStreamWindowSize(wire.StreamWindow),
			grpc.WithStaticConnWindowSize(wire.ConnectionWindow),
			grpc.WithIdleTimeout(0), // there is no socket to dial again
		},
	}
}

// connect returns once the connection is up: go-plugin's Client opens a stream on it.
func (a *Adapter) connect() error {
	protocol, err := a.process.Client()
	if err != nil {
		return err
	}
	_, err = protocol.Dispense(wire.PluginName)
	return err
}

// Exited reports whether the adapter's process has ended.
func (a *Adapter) Exited() bool {
	select {
	case <-a.exited:
		return true
	default:
		return false
	}
}

// Close ends the adapter and waits for it. Close its sessions first.
func (a *Adapter) Close() {
	a.lifeline.Close()
	a.process.Kill()
}

// broke explains a stream that failed. It gives a dying adapter a moment, so
// that its last words are in the message and Exited is already true.
func (a *Adapter) broke(cause error) error {
	select {
	case <-a.exited:
		return failure.New(failure.Adapter, "adapter %s crashed%s", a.path, a.stderr.quote())
	case <-time.After(2 * time.Second):
		return failure.New(failure.Adapter, "adapter %s broke the protocol: %v", a.path, cause)
	}
}

// A dispenser receives the connection from go-plugin.
type dispenser struct {
	goplugin.NetRPCUnsupportedPlugin
	adapter *Adapter
}

func (d dispenser) GRPCClient(untilExit context.Context, _ *goplugin.GRPCBroker, connection *grpc.ClientConn) (any, error) {
	d.adapter.rpc = wire.NewAdapterClient(connection)
	d.adapter.exited = untilExit.Done()
	return d.adapter.rpc, nil
}

func (dispenser) GRPCServer(*goplugin.GRPCBroker, *grpc.Server) error { return errors.ErrUnsupported }

// Trace calls each with the spans of the conversation id, whose files lie in dir
// as they would in the CLI's home. It returns how many lines were cut or unknown.
// With no such files, the failure's kind is failure.NotFound. The adapter needs
// [plugin.CanTrace].
func (a *Adapter) Trace(ctx context.Context, dir, id string, each func(plugin.Span)) (skipped int, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := a.rpc.Trace(ctx, &wire.Logs{Dir: wire.Text(dir), Id: wire.Text(id)})
	for err == nil {
		var batch *wire.Spans
		batch, err = stream.Recv()
		for _, span := range batch.GetSpans() {
			each(decodeSpan(span))
		}
		skipped += int(batch.GetSkipped())
		if failed := batch.GetFailure().Err(); failed != nil {
			return skipped, failed
		}
	}
	switch {
	case errors.Is(err, io.EOF):
		return skipped, nil
	case ctx.Err() != nil:
		return skipped, context.Cause(ctx)
	}
	return skipped, a.broke(err)
}

func decodeSpan(span *wire.Span) plugin.Span {
	decoded := plugin.Span{
		Kind: plugin.SpanKind(span.GetKind()), Name: span.GetName(), Start: time.UnixMicro(span.GetStart()), End: time.UnixMicro(span.GetEnd()),
		Whose: span.GetWhose(), Text: span.GetText(), Failed: span.GetFailed(),
	}
	if usage := span.GetUsage(); usage != nil {
		decoded.Usage = new(decodeUsage(usage))
	}
	return decoded
}
