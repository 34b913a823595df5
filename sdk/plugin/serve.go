package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"hmz.local/sdk/plugin/wire"
)

// Serve is an adapter's whole main. With the argument "describe" it prints the
// manifest. Started by hmz, it serves sessions until hmz ends.
func Serve(manifest Manifest, open OpenFunc, options ...Option) {
	served := &server{name: manifest.Name, open: open}
	for _, option := range options {
		option(served)
	}
	manifest.Capabilities = slices.DeleteFunc(slices.Clone(manifest.Capabilities), func(c Capability) bool { return c == CanTrace })
	if served.tracer != nil {
		manifest.Capabilities = append(manifest.Capabilities, CanTrace)
	}
	manifest.RoutesKeys = served.keys != nil
	if err := serve(manifest.completed(), served); err != nil {
		fmt.Fprintf(os.Stderr, "%s%s: %v\n", BinaryPrefix, manifest.Name, err)
		os.Exit(2)
	}
}

// An Option gives [Serve] a part that not every adapter has.
type Option func(*server)

func serve(manifest Manifest, served *server) error {
	if err := manifest.Validate(); err != nil {
		return fmt.Errorf("bad manifest: %w", err)
	}
	if len(os.Args) == 2 && os.Args[1] == "describe" {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(manifest)
	}
	if len(os.Args) == 2 && os.Args[1] == KeysCommand && served.keys != nil {
		return answerSurvey(served.keys, os.Stdin, os.Stdout)
	}
	lifeline, err := strconv.Atoi(os.Getenv(wire.LifelineEnv))
	if err != nil {
		return fmt.Errorf("this is an adapter, which hmz starts: try `hmz plugin show %s`, or the argument `describe`", manifest.Name)
	}
	// An adapter hands each message from goroutine to goroutine, and waking a second thread costs more than it saves.
	runtime.GOMAXPROCS(1)
	go exitWithHost(os.NewFile(uintptr(lifeline), "lifeline"))

	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: wire.Handshake(Protocol),
		Plugins:         goplugin.PluginSet{wire.PluginName: served},
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options,
				grpc.MaxRecvMsgSize(wire.MaxMessage),
				grpc.StaticStreamWindowSize(wire.StreamWindow),
				grpc.StaticConnWindowSize(wire.ConnectionWindow),
			)...)
		},
	})
	return nil
}

func exitWithHost(lifeline *os.File) {
	_, _ = io.Copy(io.Discard, lifeline) // an error, too, means that the host is out of reach
	os.Exit(0)
}

// GRPCServer is go-plugin's hook for registering the service.
func (s *server) GRPCServer(_ *goplugin.GRPCBroker, registrar *grpc.Server) error {
	wire.RegisterAdapterServer(registrar, s)
	return nil
}

// GRPCClient completes go-plugin's interface; package client has the real one.
func (*server) GRPCClient(context.Context, *goplugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}
