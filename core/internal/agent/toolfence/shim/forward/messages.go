package forward

import (
	"bytes"
	"io"
	"slices"
	"strconv"
)

// A Setup is what the shims and the server know. It lies in a file that neither fence can write.
type Setup struct {
	Folder string // holds the socket
	Bin    string // holds the shims, and leads the CLI's PATH
	Home   string // the CLI's
	// Withheld are the variables that no command gets. Pinned are those that it gets from
	// the server, since each fence has its own values.
	Withheld, Pinned []string
	// Preamble and Returns are those of the manifest's ToolFence.
	Preamble, Returns string
}

func (s *Setup) fields() []any {
	return []any{&s.Folder, &s.Bin, &s.Home, &s.Withheld, &s.Pinned, &s.Preamble, &s.Returns}
}

// A Call asks the server to run one command. It follows one byte that carries the three standard streams.
type Call struct {
	Argv, Env []string
	Dir       string
	Detached  bool // the shim has a process session of its own, and so must the command
	// Mention is how the script names its preamble, and Preamble is that file's content.
	Mention, Preamble string
	Returns           bool // the command needs a temporary file in the variable that Setup.Returns names
}

func (c *Call) fields() []any {
	return []any{&c.Argv, &c.Env, &c.Dir, &c.Detached, &c.Mention, &c.Preamble, &c.Returns}
}

// A Result answers a call.
type Result struct {
	Status   int
	Returned string
}

func (r *Result) fields() []any { return []any{&r.Status, &r.Returned} }

// A Message is a setup, a call or a result. Both ends are the same build of hmz, so its fields need no names.
type Message interface{ fields() []any }

// Encode returns a message's fields in order. A number ends in a colon, a text follows its
// length, and a list follows its count. A text may hold any bytes.
func Encode(message Message) (encoded []byte) {
	number := func(n int) { encoded = append(strconv.AppendInt(encoded, int64(n), 10), ':') }
	text := func(s string) {
		number(len(s))
		encoded = append(encoded, s...)
	}
	for _, field := range message.fields() {
		switch field := field.(type) {
		case *int:
			number(*field)
		case *bool:
			text(strconv.FormatBool(*field))
		case *string:
			text(*field)
		case *[]string:
			number(len(*field))
			for _, item := range *field {
				text(item)
			}
		}
	}
	return encoded
}

// Decode reads what [Encode] returned.
func Decode(from io.Reader, message Message) error {
	d := decoder{from: from}
	for _, field := range message.fields() {
		switch field := field.(type) {
		case *int:
			*field = d.number()
		case *bool:
			*field = d.text() == "true"
		case *string:
			*field = d.text()
		case *[]string:
			for left := d.number(); left > 0 && d.err == nil; left-- {
				*field = append(*field, d.text())
			}
		}
	}
	return d.err
}

// A decoder reads nothing more after its first error. It takes memory only for the
// bytes that have come, whatever length the other end has claimed.
type decoder struct {
	from   io.Reader
	unread []byte
	err    error
}

func (d *decoder) readMore() {
	d.unread = slices.Grow(d.unread, 4<<10)
	var n int
	n, d.err = io.ReadAtLeast(d.from, d.unread[len(d.unread):cap(d.unread)], 1)
	d.unread = d.unread[:len(d.unread)+n]
}

func (d *decoder) number() (n int) {
	const longest = 20
	for d.err == nil && len(d.unread) <= longest && !slices.Contains(d.unread, ':') {
		d.readMore()
	}
	if d.err != nil {
		return 0
	}
	var digits []byte
	digits, d.unread, _ = bytes.Cut(d.unread, []byte(":"))
	n, d.err = strconv.Atoi(string(digits))
	return n
}

func (d *decoder) text() (text string) {
	size := max(d.number(), 0)
	for d.err == nil && len(d.unread) < size {
		d.readMore()
	}
	if d.err != nil {
		return ""
	}
	text = string(d.unread[:size])
	d.unread = d.unread[size:]
	return text
}
