// Command emptyplugin is the baseline for an adapter's start: go-plugin over gRPC, with no service.
package main

import (
	"context"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

type empty struct {
	goplugin.NetRPCUnsupportedPlugin
}

func (empty) GRPCServer(*goplugin.GRPCBroker, *grpc.Server) error { return nil }

func (e empty) GRPCClient(context.Context, *goplugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return e, nil
}

func main() {
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: goplugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "HMZ_PLUGIN", MagicCookieValue: "adapter"},
		Plugins:         goplugin.PluginSet{"empty": empty{}},
		GRPCServer:      goplugin.DefaultGRPCServer,
	})
}
