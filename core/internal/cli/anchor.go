package cli

import (
	"io"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/machine/anchor"
)

func (a *app) anchorCommand() *cli.Command {
	return a.group("anchor", "the far end of a link to another machine", &cli.Command{
		Name: "serve", Usage: "run processes and serve files for the hmz at the other end of the standard streams",
		UsageText: "hmz internal anchor serve --stdio",
		Flags:     []cli.Flag{toggle("stdio", "serve on the standard streams")},
		Action:    a.action(0, 0, a.anchorServe),
	})
}

func (a *app) anchorServe(c *cli.Context) error {
	if !c.Bool("stdio") {
		return misused("--stdio is missing")
	}
	// A hang-up or a broken pipe must leave time to end what was started.
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	return anchor.Serve(ctx, stdio(a.In, a.Out))
}

// stdio joins two streams into one that can be closed while it is read.
func stdio(in io.Reader, out io.Writer) io.ReadWriteCloser {
	r, w := io.Pipe()
	go func() {
		_, err := io.CopyBuffer(w, struct{ io.Reader }{in}, make([]byte, 256<<10))
		w.CloseWithError(err)
	}()
	return struct {
		io.ReadCloser
		io.Writer
	}{r, out}
}
