package plugin

import (
	"errors"
	"io/fs"
	"os"

	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/wire"
)

// spansPerBatch keeps a batch under 2 MiB, and the cost of a message small beside its spans.
const spansPerBatch = 256

// Trace sends one conversation's spans in batches.
func (s *server) Trace(logs *wire.Logs, stream wire.Adapter_TraceServer) error {
	batch := &wire.Spans{}
	skipped, err := s.trace(logs, func(span Span) {
		batch.Spans = append(batch.Spans, encodeSpan(span))
		if len(batch.Spans) == spansPerBatch {
			_ = stream.Send(batch) // if the host has gone, the last Send says so
			batch = &wire.Spans{}
		}
	})
	batch.Skipped, batch.Failure = int64(skipped), wire.NewFailure(err)
	return stream.Send(batch)
}

func (s *server) trace(logs *wire.Logs, each func(Span)) (_ int, err error) {
	defer s.contain(&err)
	if s.tracer == nil {
		return 0, failure.New(failure.Unsupported, "%s has no tracer", s.name)
	}
	root, err := os.OpenRoot(logs.GetDir()) // no link leads out of it
	if errors.Is(err, fs.ErrNotExist) {
		return 0, failure.New(failure.NotFound, "there are no logs in %s", logs.GetDir())
	} else if err != nil {
		return 0, err
	}
	defer root.Close()
	return s.tracer.Run(root.FS(), logs.GetId(), each)
}

func encodeSpan(span Span) *wire.Span {
	encoded := &wire.Span{
		Kind: string(span.Kind), Name: wire.Text(span.Name), Start: span.Start.UnixMicro(), End: span.End.UnixMicro(),
		Whose: wire.Text(span.Whose), Text: wire.Text(span.Text), Failed: span.Failed,
	}
	if span.Usage != nil {
		encoded.Usage = encodeUsage(*span.Usage)
	}
	return encoded
}
