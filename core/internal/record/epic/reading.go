package epic

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
)

// shortestRemembered is the size in bytes from which a reading of epic.jsonl is remembered.
const shortestRemembered = 32 << 10

// readings holds the latest reading of each long epic.jsonl by its path. That file gains a line with
// each session and call, and a server opens it for every request, so it reads only what is new.
var readings sync.Map

// A reading is what the whole lines of an epic.jsonl said, up to an offset. It does not change once it is stored.
type reading struct {
	said     Summary
	offset   int64
	lastLine []byte // the one that ends at offset
	info     fs.FileInfo
}

// holdsFor reports whether a file has at most been appended to since the reading, which is all that hmz does to it.
// It does not hold if the file has been replaced or cut, has been written without growing, or has other bytes before the offset.
func (r reading) holdsFor(file *os.File, now fs.FileInfo) bool {
	if !os.SameFile(r.info, now) || now.Size() < r.info.Size() {
		return false
	}
	if now.Size() == r.info.Size() && !now.ModTime().Equal(r.info.ModTime()) {
		return false
	}
	there := make([]byte, len(r.lastLine))
	_, err := file.ReadAt(there, r.offset-int64(len(there)))
	return err == nil && bytes.Equal(there, r.lastLine)
}

// readRecord returns what an epic.jsonl says. The summary has a State only if the run has ended.
func readRecord(file *os.File) (Summary, error) {
	info, err := file.Stat()
	if err != nil {
		return Summary{}, err
	}
	r := reading{said: Summary{Sessions: []Opened{}}}
	if stored, ok := readings.Load(file.Name()); ok && stored.(reading).holdsFor(file, info) {
		r = stored.(reading)
		r.said = r.said.clone()
	}
	r.info = info
	var torn []byte
	err = eachLine(io.NewSectionReader(file, r.offset, info.Size()-r.offset), func(line []byte) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			torn = line
			return
		}
		r.said.take(line)
		r.offset += int64(len(line))
		r.lastLine = line
	})
	if err != nil {
		return Summary{}, err
	}
	s := r.said
	if r.offset >= shortestRemembered {
		readings.Store(file.Name(), r)
		s = s.clone()
	}
	s.take(torn) // it may lack only its newline
	return s, nil
}

// clone returns a summary whose lists, params and branch can be changed without changing those of s.
func (s Summary) clone() Summary {
	s.Sessions = slices.Clone(s.Sessions)
	s.BranchMoves = slices.Clone(s.BranchMoves)
	s.Began.Agents = slices.Clone(s.Began.Agents)
	s.Began.Envs = slices.Clone(s.Began.Envs)
	s.Began.Params = maps.Clone(s.Began.Params)
	if branch := s.Began.Branch; branch != nil {
		s.Began.Branch = new(*branch)
	}
	return s
}
