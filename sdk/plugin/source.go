package plugin

import (
	"embed"
	"io/fs"
)

// source has the packages that an adapter, a runner or their tests can need. The linker
// leaves it out of a program that does not call Source.
//
//go:embed go.mod go.sum *.go acp apiusage conformance failure family/*/*.go family/*/*.mjs
//go:embed heap host/client internal jsonrpc plugintest runner sandbox starter testmodel wire
var source embed.FS

// Source returns the SDK's files, as they were compiled. The SDK is not
// published, so `hmz plugin new` unpacks these for a new adapter to build on.
func Source() fs.FS { return source }
