package mirror

import (
	"io"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/yamux"
)

// An end is entered here, so that a program which embeds hmz can be one.
func init() {
	if len(os.Args) != 4 {
		return
	}
	for name, serve := range map[string]func(*yamux.Session){"near": serveNear, "far": serveFar} {
		if slices.Equal(os.Args[1:], invocation(name)) {
			serve(multiplex(yamux.Server, pipes{os.Stdin, os.Stdout, os.Stdout.Close}))
			os.Exit(0)
		}
	}
}

func invocation(end string) []string { return []string{"internal", "mirror", end} }

type pipes struct {
	io.Reader
	io.Writer
	close func() error
}

func (p pipes) Close() error { return p.close() }

func multiplex(side func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error), conn io.ReadWriteCloser) *yamux.Session {
	config := yamux.DefaultConfig()
	// The links underneath find out whether a machine is alive.
	config.EnableKeepAlive, config.StreamOpenTimeout, config.ConnectionWriteTimeout = false, 0, time.Hour
	config.MaxStreamWindowSize, config.LogOutput = 4<<20, io.Discard
	session, _ := side(conn, config) // fails only for a bad config
	return session
}
