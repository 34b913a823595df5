package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
)

// A source is the file of one epic's journal. It is read anew for each pass, and only
// a line at a time, so that a resume's memory does not grow with it.
type source struct {
	path string
	epic string // the one that wrote it
	data []byte // stands in for the file of a [Memory]

	// The rest is what [source.check] has found.
	end     int64             // of the last whole line
	sealed  bool              // some line may have a seal
	answers map[string][]part // by step, the lines that a later one may repeat
}

// A line is one line of a source, less the space around it. Its text is valid until the next is read.
type line struct {
	text   []byte
	number int // counted from where the reading began
	end    int64
	torn   bool // the file ends with no newline
}

// is reports whether the line is of that kind, without decoding it.
func (l line) is(kind string) bool {
	rest, ok := bytes.CutPrefix(l.text, []byte(`{"t":"`))
	return ok && len(rest) > len(kind) && string(rest[:len(kind)]) == kind && rest[len(kind)] == '"'
}

// errStop ends a pass over lines early, and is no fault.
var errStop = errors.New("stop")

// read calls use with the bytes between two offsets.
func (s *source) read(from, to int64, use func(io.Reader) error) error {
	if s.path == "" {
		return use(io.NewSectionReader(bytes.NewReader(s.data), from, to-from))
	}
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(io.NewSectionReader(file, from, to-from))
}

// eachLine calls take with each line between two offsets that is not blank, until it returns an error.
func (s *source) eachLine(from, to int64, take func(line) error) error {
	return s.read(from, to, func(file io.Reader) error {
		lines := bufio.NewReaderSize(file, int(min(to-from, 64<<10)))
		l := line{end: from}
		var long []byte // a line that does not fit the reader's buffer
		for !l.torn {
			text, err := lines.ReadSlice('\n')
			if errors.Is(err, bufio.ErrBufferFull) {
				long = append(long, text...)
				continue
			}
			if len(long) > 0 {
				text = append(long, text...)
				long = text[:0]
			}
			l.torn = errors.Is(err, io.EOF)
			if err != nil && !l.torn {
				return err
			}
			l.number++
			l.end += int64(len(text))
			l.text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
			if len(l.text) == 0 {
				continue
			}
			if err := take(l); err != nil {
				return err
			}
		}
		return nil
	})
}

// check reads the whole file, and calls take with each line. It drops a torn last line, and refuses any other damage.
func (s *source) check(take func(line) error) error {
	var sum chain
	var unlessLast error // the damage of a line that a power cut may have left
	s.answers = map[string][]part{}
	err := s.eachLine(0, math.MaxInt64, func(l line) error {
		if unlessLast != nil {
			return unlessLast
		}
		follows := sum.follows(l.text)
		if s.end == 0 {
			if err := s.checkHead(l, follows); err != nil {
				return err
			}
		}
		if !follows {
			var r record
			err := json.Unmarshal(l.text, &r) // unlike decode, this finds a hole in a result
			switch {
			case l.torn:
			case err != nil:
				unlessLast = s.damage(l, errors.New("it is not JSON"))
			case r.Kind == "":
				unlessLast = s.damage(l, errChecksum)
			default:
				return s.damage(l, errChecksum)
			}
			return nil
		}
		s.noteAnswer(l)
		s.sealed = s.sealed || bytes.Contains(l.text, []byte(sealedKey))
		s.end = l.end
		return take(l)
	})
	if err == nil && s.end == 0 {
		return s.checkHead(line{number: 1}, false)
	}
	return err
}

var errChecksum = errors.New("its checksum does not follow from the lines so far")

func (s *source) checkHead(l line, whole bool) error {
	r, _ := decode(l.text) // what does not decode has no kind
	switch {
	case r.Kind == kindHead && (r.Version < oldestVersion || r.Version > version):
		return fmt.Errorf("%s is a journal of version %d, and this hmz resumes only versions %d to %d; start the run anew", s.path, r.Version, oldestVersion, version)
	case r.Kind != kindHead || !whole:
		return fmt.Errorf("%s:%d: the journal does not say how the run began; start the run anew", s.path, l.number)
	}
	return nil
}

// A damageError says which line of a journal is not as it was written.
type damageError struct {
	path  string
	line  int
	cause error
}

func (e *damageError) Error() string {
	return fmt.Sprintf("%s:%d: the journal is damaged: %v; restore the file, or delete this line and all after it to go on from there", e.path, e.line, e.cause)
}

func (s *source) damage(l line, cause error) error { return &damageError{s.path, l.number, cause} }

// sumAt returns the checksum of the line that ends at an offset, which covers all the lines up to there.
func (s *source) sumAt(end int64) (sum string, err error) {
	const room = 64 // for the key, its value and the line's end
	err = s.read(max(0, end-room), end, func(file io.Reader) error {
		text, err := io.ReadAll(file)
		if at := bytes.LastIndex(text, []byte(sumKey)); at >= 0 {
			value, _, _ := bytes.Cut(text[at+len(sumKey):], []byte(`"`))
			sum = string(value)
		}
		return err
	})
	return sum, err
}
