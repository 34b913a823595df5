package plugin

import "io/fs"

// A Trace is one run of a [Tracer].
type Trace struct {
	Home fs.FS // laid out like the CLI's home
	ID   string

	emit    func(Span)
	skipped int
}

// Run traces the conversation id, and returns how many lines were cut or unknown.
func (tracer Tracer) Run(home fs.FS, id string, each func(Span)) (skipped int, err error) {
	trace := &Trace{Home: home, ID: id, emit: each}
	err = tracer(trace)
	return trace.skipped, err
}
