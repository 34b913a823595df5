// Package profile samples the processes that descend from one, and writes profile.jsonl.
package profile

import (
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

const (
	interval = 50 * time.Millisecond
	// Threads are read only in every fifth sample, because that costs more than all the rest.
	threadsEvery = 5

	maxWords    = 32
	maxWordSize = 4096
)

// The events of a [Record].
const (
	Ran  = "ran"  // on first sight
	Left = "left" // when gone, or at the stop
)

// A Record is a line of profile.jsonl. Its times are Unix seconds.
type Record struct {
	Event   string   `json:"event"`
	PID     int32    `json:"pid"`
	PPID    int32    `json:"ppid"`
	Name    string   `json:"name"`
	Argv    []string `json:"argv"`
	Began   float64  `json:"began"` // by the OS, whose clock may be a second behind
	Seen    float64  `json:"seen"`  // the first sample
	Ended   float64  `json:"ended"` // the last
	Threads []Thread `json:"threads"`
}

// A Thread is its id, when it was first and last seen, and its seconds of CPU.
type Thread [4]float64

// Start samples the descendants of root until stop is called. mask is for their arguments.
func Start(root int, w io.Writer, mask func(string) string) (stop func() error) {
	process.EnableBootTimeCache(true) // or each start would be off by another amount
	s := &sampler{root: int32(root), out: json.NewEncoder(w), mask: mask, known: map[int32]*watched{}}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for s.sample(); s.err == nil; s.sample() {
			select {
			case <-ticker.C:
			case <-stopping:
				s.forgetAllBut(nil)
				return
			}
		}
	}()
	return func() error {
		close(stopping)
		<-stopped
		return s.err
	}
}

type sampler struct {
	root  int32
	out   *json.Encoder
	mask  func(string) string
	known map[int32]*watched // nil for a process outside the run, so that it is not looked up again
	err   error
}

type watched struct {
	Record
	samples int
	argv    []string // not masked
	threads map[int32]Thread
}

func (s *sampler) sample() {
	pids, err := process.Pids()
	if err != nil {
		s.err = err
		return
	}
	slices.Sort(pids)
	s.forgetAllBut(pids)
	for _, pid := range pids {
		if w := s.watch(pid); w != nil {
			s.refresh(w)
			if w.samples == 1 {
				s.write(Ran, w)
			}
		}
	}
}

func (s *sampler) forgetAllBut(alive []int32) {
	for pid, w := range s.known {
		if _, lives := slices.BinarySearch(alive, pid); !lives {
			delete(s.known, pid)
			if w != nil && w.samples > 0 {
				s.write(Left, w)
			}
		}
	}
}

// watch returns the record of a process, or nil if it does not descend from the root.
func (s *sampler) watch(pid int32) *watched {
	if w, met := s.known[pid]; met {
		return w
	}
	s.known[pid] = nil
	p := &process.Process{Pid: pid}
	parent, err := p.Ppid()
	if err != nil || pid == s.root || parent != s.root && (parent == 0 || s.watch(parent) == nil) {
		return nil
	}
	began, err := p.CreateTime()
	if err != nil {
		return nil
	}
	s.known[pid] = &watched{Record: Record{PID: pid, PPID: parent, Began: float64(began) / 1e3, Seen: now(), Argv: []string{}}, threads: map[int32]Thread{}}
	return s.known[pid]
}

// refresh samples one process. If the process has just ended, its record keeps the last values.
func (s *sampler) refresh(w *watched) {
	p := &process.Process{Pid: w.PID} // a new one, since it would remember the name from before an exec
	w.Ended = now()
	if argv, _ := p.CmdlineSlice(); len(argv) > 0 && !slices.Equal(argv, w.argv) {
		w.argv, w.Argv = argv, s.masked(argv)
		if name, err := p.Name(); err == nil {
			w.Name = s.mask(name)
		}
	}
	w.samples++
	if w.samples%threadsEvery != 1 {
		return
	}
	threads, err := p.Threads()
	if err != nil { // as on macOS, where the whole process stands for its main thread
		if times, err := p.Times(); err == nil && len(w.threads) <= 1 {
			w.threads[w.PID] = Thread{float64(w.PID), w.Seen, w.Ended, times.User + times.System}
		}
	}
	for tid, times := range threads {
		first := w.Ended
		if earlier, seen := w.threads[tid]; seen {
			first = earlier[1]
		}
		w.threads[tid] = Thread{float64(tid), first, w.Ended, times.User + times.System}
	}
}

// masked masks and shortens arguments. It masks first, since a key that was cut in half would not be recognised.
func (s *sampler) masked(argv []string) []string {
	words := slices.Clone(argv[:min(len(argv), maxWords)])
	for i, word := range words {
		word = s.mask(word)
		words[i] = strings.Clone(word[:min(len(word), maxWordSize)])
	}
	return words
}

func (s *sampler) write(event string, w *watched) {
	w.Event, w.Threads = event, []Thread{}
	for _, tid := range slices.Sorted(maps.Keys(w.threads)) {
		w.Threads = append(w.Threads, w.threads[tid])
	}
	if s.err == nil {
		s.err = s.out.Encode(w.Record)
	}
}

func now() float64 { return float64(time.Now().UnixMicro()) / 1e6 }
