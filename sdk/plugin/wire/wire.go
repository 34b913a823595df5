// Package wire is the adapter protocol as gRPC. Adapters written in Go use
// package plugin instead, and hosts package client.
package wire

import (
	"strings"
	"time"

	goplugin "github.com/hashicorp/go-plugin"

	"hmz.local/sdk/plugin/failure"
)

const (
	// PluginName is the name under which go-plugin dispenses the adapter.
	PluginName = "adapter"
	// LifelineEnv holds the number of a descriptor that reaches its end when
	// the host is gone. The adapter must then exit.
	LifelineEnv = "HMZ_LIFELINE_FD"
	// MaxMessage leaves room for an answer as long as the longest line, twice:
	// as text and as a value.
	MaxMessage = 1 << 30
	// StreamWindow bounds what one stream may have in flight. Fixing it also
	// turns off gRPC's probing, which costs a ping for every message.
	StreamWindow = 256 << 10
	// ConnectionWindow bounds the same for all streams together.
	ConnectionWindow = 16 << 20
)

// Handshake returns go-plugin's handshake for a version of the protocol.
func Handshake(protocol uint) goplugin.HandshakeConfig {
	return goplugin.HandshakeConfig{ProtocolVersion: protocol, MagicCookieKey: "HMZ_PLUGIN", MagicCookieValue: "adapter"}
}

// Text makes s fit for a string field, where invalid UTF-8 would break the stream.
func Text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// NewFailure encodes err. It returns nil for nil.
func NewFailure(err error) *Failure {
	flat := failure.From(err)
	if flat == nil {
		return nil
	}
	return &Failure{Kind: string(flat.Kind), Message: Text(flat.Message), ResetAt: Seconds(flat.ResetAt), Family: Text(flat.Family), Status: int32(flat.Status)}
}

// Seconds encodes a time as Unix seconds, and the zero time as 0.
func Seconds(at time.Time) int64 {
	if at.IsZero() {
		return 0
	}
	return at.Unix()
}

// Time decodes what [Seconds] has encoded.
func Time(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}

// Err decodes f as a *failure.Error. It returns nil for nil.
func (f *Failure) Err() error {
	if f == nil {
		return nil
	}
	decoded := &failure.Error{Kind: failure.Kind(f.GetKind()), Message: f.GetMessage(), ResetAt: Time(f.GetResetAt()), Family: f.GetFamily(), Status: int(f.GetStatus())}
	if decoded.Kind == "" {
		decoded.Kind = failure.Failed
	}
	return decoded
}
