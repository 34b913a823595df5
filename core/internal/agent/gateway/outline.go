package gateway

const (
	stringLimit  = 2 << 10
	partLimit    = 32 << 10
	outlineLimit = 1 << 20
	// partDepth is the depth from which an object is content, and not the answer or its envelope.
	partDepth = 3
)

// An outliner finds the JSON objects in an answer, which is one object or a stream of
// server-sent events. One event can hold all that a model wrote, so it shortens each object
// to bound its memory: it cuts long strings, and empties any large "part", meaning an
// array or an object at partDepth. The counts of tokens are small, and so survive.
type outliner struct {
	found func(object []byte) // it must not keep the slice

	kept      []byte // the shortened object so far
	line      []byte // the start of the current line, outside any object
	event     bool   // the open object is an event's data
	resuming  bool   // the object continues after the next "data:"
	depth     int
	partDepth int  // of the outermost open part, or 0
	partAt    int  // where its content starts in kept
	emptied   bool // the open part was too large, and its content is being dropped
	inString  bool
	stringAt  int // where the open string starts in kept, or -1 once it is cut
	escape    int // the bytes that an escape still needs, or -1 just after a backslash
}

func (o *outliner) read(piece []byte) {
	for _, b := range piece {
		switch {
		case o.depth == 0 || o.resuming:
			o.between(b)
		case b == '\n' && o.event:
			o.resuming = true
			o.line = o.line[:0]
		case o.inString:
			o.text(b)
		default:
			o.structure(b)
		}
	}
}

// between looks for an object that starts a line, or follows its "data:".
func (o *outliner) between(b byte) {
	const field = "data:"
	switch {
	case b == '\n':
		if len(o.line) == 0 && o.resuming { // the event ended in mid-object
			*o = outliner{found: o.found, kept: o.kept}
		}
		o.line = o.line[:0]
	case b <= ' ' || b >= 0x80: // space, or a byte order mark
	case b == '{' && !o.resuming && (len(o.line) == 0 || string(o.line) == field):
		o.kept = o.kept[:0]
		o.event = len(o.line) > 0
		o.structure(b)
	case len(o.line) <= len(field):
		o.line = append(o.line, b)
		o.resuming = o.resuming && string(o.line) != field
	}
}

func (o *outliner) text(b byte) {
	whole := o.escape == 0 // b is not inside an escape, so the string may be cut here
	switch {
	case o.escape < 0 && b == 'u':
		o.escape = 4
	case o.escape < 0:
		o.escape = 0
	case o.escape > 0:
		o.escape--
	case b == '\\':
		o.escape = -1
	case b == '"':
		o.inString = false
		o.keep(b)
		return
	}
	if whole && o.stringAt >= 0 && len(o.kept)-o.stringAt > stringLimit {
		o.stringAt = -1
	}
	if o.stringAt >= 0 {
		o.keep(b)
	}
}

func (o *outliner) structure(b byte) {
	switch b {
	case ' ', '\t', '\r', '\n':
		return
	case '"':
		o.inString = true
		o.stringAt = len(o.kept)
	case '{', '[':
		o.depth++
		if o.partDepth == 0 && (b == '[' || o.depth == partDepth) {
			o.partDepth = o.depth
			o.partAt = len(o.kept) + 1
		}
	case '}', ']':
		if o.depth == o.partDepth {
			o.partDepth = 0
			o.emptied = false
		}
		o.depth--
	}
	o.keep(b)
	if o.depth == 0 {
		o.line = o.line[:0]
		o.found(o.kept)
	}
}

func (o *outliner) keep(b byte) {
	if o.partDepth > 0 && len(o.kept)-o.partAt > partLimit {
		o.kept = o.kept[:o.partAt]
		o.emptied = true
	}
	if !o.emptied && len(o.kept) < outlineLimit {
		o.kept = append(o.kept, b)
	}
}
