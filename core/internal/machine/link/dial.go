package link

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"hmz.local/core/internal/machine/backend"
	"hmz.local/sdk/plugin/failure"
)

const (
	marker = "hmz-anchor: "
	// patience is for each answer before the link is up.
	patience = 90 * time.Second
	// goodbye lets a far end stop its processes, which get two seconds.
	goodbye = 5 * time.Second
)

// bootstrap tells its platform, hears of a digest and a size, and asks for that
// hmz unless it has it. It is one line, and no text of a user's is in it.
const bootstrap = `d=CACHE; echo; echo "MARK$(uname -sm)"; read -r sum size || exit; f=$d/humanize-$sum; ` +
	`whole() { [ -x "$1" ] && s=$({ sha256sum || shasum -a 256; } <"$1" 2>/dev/null) && [ "${s%% *}" = "$sum" ]; }; ` +
	`if whole "$f"; then touch "$f"; else mkdir -p "$d" && : >"$f.$$" && chmod 700 "$f.$$" || exit; echo MARKsend; head -c "$size" >"$f.$$"; ` +
	`whole "$f.$$" || { rm -f "$f.$$"; echo "hmz did not arrive whole in $d, or it cannot be run there, or there is no sha256sum" >&2; exit 1; }; ` +
	`mv "$f.$$" "$f"; find "$d" -maxdepth 1 -name "humanize-*" -mtime +13 -exec rm -f {} + 2>/dev/null; fi; ` +
	`cd 2>/dev/null; `

// One of these ends bootstrap. A token must not come before it is asked for, or head might take it.
const (
	serveOnStreams = `exec "$f" internal anchor serve --stdio`
	serveOnPort    = `echo MARKtoken; exec "$f" internal anchor serve --listen :0 --token-stdin`
)

// Dial puts hmz on a lease's machine if need be, and links to it. A link ends the one before it with the same key.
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
		return t.sidestep(ctx, facts.Address)
	})
}

// Child links to a child of this process.
func Child(ctx context.Context, name string) (*Link, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, "internal", "anchor", "serve", "--stdio")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of the way of Ctrl-C
	return dial(ctx, cmd, name, rand.Text(), func(t *transport) (io.ReadWriteCloser, error) {
		_, err := t.hear()
		return t, err
	})
}

// dial starts cmd, and links over the stream that reach makes of it.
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
	} else if _, named := errors.AsType[*failure.Error](err); named {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return nil, failure.New(failure.Dropped, "cannot reach %s: %s", name, cmp.Or(t.said(), err.Error()))
}
