package runner

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// A Program is a runner that is written in Go.
type Program struct {
	// Manifest needs no Protocol.
	Manifest Manifest
	// Describe says what the file at path declares.
	Describe func(path string) Description
	// Run serves hmz until the connection ends. [LockStep] does most of that for a [Replay] runner.
	Run func(*Conn) error
}

// Main carries out the command in the program's arguments, and exits.
func Main(p Program) {
	if err := p.command(os.Args[1:], NewConn(os.Stdin, os.Stdout)); err != nil {
		fmt.Fprintf(os.Stderr, "%s%s: %v\n", Prefix, p.Manifest.Name, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (p Program) command(args []string, conn *Conn) error {
	switch {
	case len(args) == 1 && args[0] == "manifest":
		p.Manifest.Protocol = Protocol
		return conn.reply(p.Manifest)
	case len(args) == 2 && args[0] == "describe":
		return conn.reply(p.Describe(args[1]))
	case len(args) == 1 && args[0] == "run":
		return p.Run(conn)
	}
	return errors.New("hmz starts this program with manifest, describe FILE or run; to run a flow, use `hmz exec -f FILE`")
}

// A Conn carries messages in both directions. One goroutine may receive while another sends.
type Conn struct {
	lines   *bufio.Scanner
	out     *bufio.Writer
	encoder *json.Encoder
}

// NewConn returns a connection that reads from r and writes to w.
func NewConn(r io.Reader, w io.Writer) *Conn {
	c := &Conn{lines: bufio.NewScanner(r), out: bufio.NewWriterSize(w, 64<<10)}
	c.lines.Buffer(make([]byte, 64<<10), MaxMessage+1)
	c.encoder = json.NewEncoder(c.out)
	c.encoder.SetEscapeHTML(false)
	return c
}

// Receive returns the next message, or [io.EOF] when the other side has closed the connection.
func (c *Conn) Receive() (Message, error) {
	var m Message
	if !c.lines.Scan() {
		if err := c.lines.Err(); err != nil {
			return m, fmt.Errorf("reading a message: %w", err)
		}
		return m, io.EOF
	}
	if err := json.Unmarshal(c.lines.Bytes(), &m); err != nil {
		return m, fmt.Errorf("a line is no message: %w", err)
	}
	return m, nil
}

// Send writes messages, all at once.
func (c *Conn) Send(messages ...Message) error {
	for _, m := range messages {
		if err := c.encoder.Encode(m); err != nil {
			return err
		}
	}
	return c.out.Flush()
}

func (c *Conn) reply(v any) error {
	if err := c.encoder.Encode(v); err != nil {
		return err
	}
	return c.out.Flush()
}

// Encode returns the JSON of an argument or a value. It panics if v has none.
func Encode(v any) json.RawMessage {
	encoded, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Object returns the argument that stands for one of hmz's objects.
func Object(id int64) Tagged { return Tagged{Tag: "object", ID: id} }
