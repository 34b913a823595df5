// Package collector tunes the garbage collector, in a process that is hmz's own.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
)

// PutOff lets the heap grow to 16 MB before the first collection, where Go begins at 4 MB.
// A short run would otherwise collect half a dozen times. From then on the collector works as usual.
func PutOff() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(400)
	// The first collection finds this object unused. It has a pointer, so that it shares its memory with no other.
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
