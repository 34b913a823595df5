package plugin

import (
	"embed"
	"io/fs"
)

// The linker leaves this out of a program that does not call Source.
//
//go:embed go.mod go.sum *.go */*.go */*/*.go */*/*/*.go wire/*.proto family/*/*.mjs sandbox/cluster/*.sh
var source embed.FS

// Source returns this module's files, as they were compiled. The SDK is not
// published, so `hmz plugin new` gives each new adapter a copy.
func Source() fs.FS { return source }
