package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/machine/link"
	"hmz.local/core/internal/machine/link/rendezvous"
	"hmz.local/core/internal/machine/link/target"
)

func (a *app) anchorServeCommand() *cli.Command {
	return &cli.Command{
		Name: "serve", Usage: "run processes and serve files for another hmz", HideHelpCommand: true,
		UsageText: "hmz internal anchor serve [--export VIRTUAL[:REAL]]... --stdio | --listen [HOST:]PORT | --peer TICKET@HOST:PORT",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "export", Usage: "keep file requests within these folders, each `VIRTUAL[:REAL]`", KeepSpace: true},
			toggle("stdio", "serve on the standard streams"),
			&cli.StringFlag{Name: "listen", Usage: "serve on `[HOST:]PORT`; the default host is 127.0.0.1"},
			&cli.StringFlag{Name: "peer", Usage: "serve at the broker of `[TICKET@]HOST:PORT`"},
			tokenFlag(),
			toggle("token-stdin", "take the token from the first line of the input, and end with the input"),
			logLevelFlag(),
		},
		Action: a.action(0, 0, a.anchorServe),
	}
}

func (a *app) rendezvousCommand() *cli.Command {
	return &cli.Command{
		Name: "rendezvous", Usage: "introduce machines that cannot dial each other, and relay for them if need be", HideHelpCommand: true,
		UsageText: "hmz internal anchor rendezvous [--listen [HOST:]PORT] [--punching SECONDS]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "listen", Usage: "listen on `[HOST:]PORT`; by default $HUMANIZE_RENDEZVOUS and $HUMANIZE_RENDEZVOUS_PORT"},
			&cli.StringFlag{Name: "punching", Value: "4", Usage: "try a direct connection for so many `SECONDS`"},
			logLevelFlag(),
		},
		Action: a.action(0, 0, a.rendezvous),
	}
}

func tokenFlag() cli.Flag {
	return &cli.StringFlag{Name: "token", Usage: "the shared `SECRET`; prefer $HUMANIZE_TOKEN, which ps does not show"}
}

func logLevelFlag() cli.Flag {
	return &cli.StringFlag{Name: "log-level", Usage: "log from this `LEVEL` up: debug, info, warning or error; by default $HUMANIZE_LOG"}
}

func (a *app) anchorLog(c *cli.Context, level slog.Level) (*slog.Logger, error) {
	const known = "debug, info, warning, error"
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warning": slog.LevelWarn, "error": slog.LevelError}
	text := cmp.Or(c.String("log-level"), os.Getenv("HUMANIZE_LOG"))
	name := strings.ToLower(strings.TrimSpace(text))
	if chosen, found := levels[name]; found {
		level = chosen
	} else if c.IsSet("log-level") {
		return nil, misused("--log-level is one of %s", known)
	} else if name != "" {
		a.tell("hmz: ignoring HUMANIZE_LOG='%s', which is not one of %s", text, known)
	}
	return slog.New(slog.NewTextHandler(a.Err, &slog.HandlerOptions{Level: level})), nil
}

// takeVariable returns a variable that may hold a secret, and unsets it so that no child inherits it.
func takeVariable(name string) string {
	defer os.Unsetenv(name)
	return os.Getenv(name)
}

func (a *app) anchorServe(c *cli.Context) error {
	ways := slices.DeleteFunc([]bool{c.Bool("stdio"), c.IsSet("listen"), c.IsSet("peer")}, func(given bool) bool { return !given })
	switch {
	case len(ways) != 1:
		return misused("give exactly one of --stdio, --listen and --peer")
	case c.Bool("stdio") && (c.IsSet("token") || c.Bool("token-stdin")):
		return misused("--stdio takes no token: whoever holds the streams is trusted")
	case c.IsSet("token") && c.Bool("token-stdin"):
		return misused("give --token or --token-stdin, not both")
	}
	log, err := a.anchorLog(c, slog.LevelWarn)
	if err != nil {
		return err
	}
	var exports []link.Export
	for _, text := range c.StringSlice("export") {
		export, err := link.OpenExport(text)
		if err != nil {
			return refused(fmt.Errorf("--export: %w", err))
		}
		exports = append(exports, export)
	}
	options := target.Options{Token: cmp.Or(c.String("token"), takeVariable("HUMANIZE_TOKEN")), Log: log}
	takeVariable("HUMANIZE_TARGET")
	input := bufio.NewReader(a.In)
	if c.Bool("token-stdin") {
		line, _ := input.ReadSlice('\n')
		options.Token = strings.TrimSpace(string(line))
		if options.Token == "" {
			return misused("--token-stdin: the first line of the input is empty")
		}
	}
	ctx, stop := untilSignalled(c.Context)
	defer stop()
	if c.Bool("stdio") {
		return link.Serve(ctx, stdio(a.In, a.Out), exports...)
	}
	if c.Bool("token-stdin") {
		go func() {
			_, _ = io.Copy(io.Discard, input)
			stop()
		}()
	}
	flag, parse := "listen", options.Port
	if c.IsSet("peer") {
		flag, parse = "peer", options.Peer
	}
	open, key, err := parse(c.String(flag))
	if errors.Is(err, target.ErrNoToken) {
		a.tell("hmz: %v", err)
		return &statusError{status: exitRefused}
	} else if err != nil {
		return refused(fmt.Errorf("--%s: %w", flag, err))
	}
	listener, err := open(ctx)
	if err == nil {
		link.Listen(ctx, listener, key, exports, a.Out, log)
	}
	return err
}

func (a *app) rendezvous(c *cli.Context) error {
	log, err := a.anchorLog(c, slog.LevelInfo)
	if err != nil {
		return err
	}
	seconds, err := strconv.ParseFloat(c.String("punching"), 64)
	if sound := seconds >= 0 && seconds <= rendezvous.LongestPunching.Seconds(); err != nil || !sound {
		return misused("--punching is a number of seconds from 0 to %v", rendezvous.LongestPunching.Seconds())
	}
	open, host, err := target.Rendezvous(c.String("listen"))
	if err != nil {
		return refused(err)
	}
	ctx, stop := untilSignalled(c.Context)
	defer stop()
	listener, err := open(ctx)
	if err != nil {
		return fmt.Errorf("%w; give --listen a free port on an address of this machine", err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	if err := a.print("hmz-anchor: listening on " + net.JoinHostPort(host, port) + "\n"); err != nil {
		return err
	}
	rendezvous.Broker(ctx, listener, time.Duration(seconds*float64(time.Second)), log)
	return nil
}

// stdio joins two streams into one whose Close interrupts a blocked Read.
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
