package trace

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"strconv"
)

type metadata struct {
	Phase string `json:"ph"`
	track
	Name string         `json:"name"`
	Args map[string]any `json:"args"`
}

// An arrowEnd is the tail or the head of an arrow, which binds to the slice around it.
type arrowEnd struct {
	Phase string `json:"ph"`
	track
	Cat     string `json:"cat"`
	Name    string `json:"name"`
	At      int64  `json:"ts"`
	ID      int    `json:"id"`
	Binding string `json:"bp,omitempty"`
}

// A chromeWriter streams Chrome's Trace Event Format, one event a line.
type chromeWriter struct {
	out       *bufio.Writer
	encoder   *json.Encoder
	separator string
	err       error

	slices, tracks, arrows int
	extent                 *slice
}

// writeChrome adds the counts and the times to other.
func writeChrome(w io.Writer, processes []*process, other map[string]string) error {
	c := &chromeWriter{out: bufio.NewWriterSize(w, 64<<10)}
	c.encoder = json.NewEncoder(c.out)
	c.encoder.SetEscapeHTML(false)
	_, _ = c.out.WriteString("{\"traceEvents\":[\n") // Flush has the error
	for i, p := range processes {
		c.process(i+1, p)
	}
	if c.extent != nil {
		other["slices"], other["tracks"] = strconv.Itoa(c.slices), strconv.Itoa(c.tracks)
		other["start"], other["end"] = stamp(c.extent.Start), stamp(c.extent.end())
	}
	c.separator = `],"displayTimeUnit":"ms","otherData":`
	c.put(other)
	_, _ = c.out.WriteString("}\n")
	return cmp.Or(c.err, c.out.Flush())
}

func (c *chromeWriter) put(value any) {
	if c.err == nil {
		_, _ = c.out.WriteString(c.separator)
		c.err, c.separator = c.encoder.Encode(value), ","
	}
}

func (c *chromeWriter) describe(t track, name, key string, value any) {
	c.put(metadata{"M", t, name, map[string]any{key: value}})
}

func (c *chromeWriter) process(pid int, p *process) {
	c.describe(track{PID: pid}, "process_name", "name", p.name)
	c.describe(track{PID: pid}, "process_sort_index", "sort_index", pid)
	c.describe(track{PID: pid}, "process_labels", "labels", p.labels)
	for _, l := range p.layOut(pid) {
		c.describe(l.track, "thread_name", "name", l.name)
		c.describe(l.track, "thread_sort_index", "sort_index", l.TID)
		for _, s := range l.slices {
			s.Args.At = stamp(s.Start)
			c.put(s)
		}
		c.tracks, c.slices = c.tracks+1, c.slices+len(l.slices)
	}
	for _, s := range p.timelines {
		if c.extent == nil {
			c.extent = new(*s.whole)
		}
		c.extent.cover(s.whole)
		if s.from != nil && s.from.Start <= s.whole.Start {
			c.arrows++
			c.put(arrowEnd{"s", s.from.track, "spawn", "spawn", s.from.Start, c.arrows, ""})
			c.put(arrowEnd{"f", s.whole.track, "spawn", "spawn", s.whole.Start, c.arrows, "e"})
		}
	}
}
