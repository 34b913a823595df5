package board

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"hmz.local/core/internal/record/event"
)

// A board lists no more items than these, and none that is nested more deeply. The work of any other counts as its parent's.
const (
	maxItems = 100_000
	maxDepth = 8
)

// Separator stands between a parent's name and a title.
const Separator = " / "

// A Config ties a tracker to its run. Each field may be nil.
type Config struct {
	Mask    func(string) string  // hides the run's secrets
	Changed func()               // is told of each change; must not block
	Emit    func(...event.Event) // gets the beginnings and ends of items
	Now     func() time.Time
}

// A Tracker keeps the board of one run. The flow names, begins and ends its entries, and the host adds
// what they spend and change. It is safe for concurrent use.
type Tracker struct {
	config Config

	mu      sync.Mutex
	top     []*Entry // those that have no parent
	named   map[string]*Entry
	repeats map[string]int    // how often this run has asked for each name
	owners  map[string]*Entry // by folder, the innermost entry that holds all the work there; nil if none does
	over    bool
	shown   *Board // what Board last returned, until something changes
	limit   int    // that it was asked for with
	file    *writer

	replaying bool // the run is a resume, and has not yet carried out a step
	untold    []event.Event
	counted   time.Time // when an event last got the count
	onEnd     func(name string)
}

// An Entry is a flow's hold on an item. The nil Entry stands for the run itself.
type Entry struct {
	saved
	parent   *Entry
	children []*Entry
	depth    int

	unlisted bool  // it is past the board's limits, and has its parent's name
	claimed  bool  // this run has named it
	earlier  *Item // how an earlier run ended it, until this run does something in it
	verdict  State // how the flow wants it to end, or ""
	told     bool  // an event has told of its latest beginning
	holds    int   // how many branches are in it
	waits    int
}

// ItemName returns the entry's name, which never changes, or "" for nil.
func (e *Entry) ItemName() string {
	if e == nil {
		return ""
	}
	return e.Name
}

// item returns the entry, or if that is a phase the nearest one around it that is not.
func (e *Entry) item() *Entry {
	for e != nil && e.Phase {
		e = e.parent
	}
	return e
}

// lineage yields the entry and those around it.
func (e *Entry) lineage(yield func(*Entry) bool) {
	for e != nil && yield(e) {
		e = e.parent
	}
}

// NewTracker returns an empty board.
func NewTracker(config Config) *Tracker {
	if config.Mask == nil {
		config.Mask = func(text string) string { return text }
	}
	if config.Changed == nil {
		config.Changed = func() {}
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	return &Tracker{config: config, named: map[string]*Entry{}, repeats: map[string]int{}, owners: map[string]*Entry{}}
}

// change locks the tracker. The caller defers done, which unlocks it and tells of the change.
func (t *Tracker) change() (done func()) {
	t.mu.Lock()
	return func() {
		t.shown = nil
		t.file.wake()
		t.unlock()
		t.config.Changed()
	}
}

// unlock releases t.mu, and then emits the events that were queued under it.
func (t *Tracker) unlock() {
	untold := t.untold
	t.untold = nil
	onEnd := t.onEnd
	t.mu.Unlock()
	if len(untold) > 0 {
		t.config.Emit(slices.Clone(untold)...)
	}
	for _, e := range untold {
		if onEnd != nil && e.Kind == event.ItemEnds && State(e.Work.State).Over() {
			onEnd(e.Item)
		}
	}
}

// OnEnd has ended called after each event that tells of an item's end, unless the item is queued again.
func (t *Tracker) OnEnd(ended func(name string)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.onEnd = ended
}

// Add puts a queued item under parent. Its title is text, made short, safe and unlike its siblings'.
func (t *Tracker) Add(parent *Entry, text string) *Entry {
	title := titleOf(t.config.Mask(text))
	defer t.change()()
	return t.claim(parent, title, false)
}

// Phase returns the phase of parent that has a title, and adds it if this run has had none.
func (t *Tracker) Phase(parent *Entry, text string) *Entry {
	title := titleOf(t.config.Mask(text))
	defer t.change()()
	for n := 1; ; n++ {
		e := t.named[nameOf(parent, numbered(title, n))]
		if e == nil || !e.claimed {
			return t.claim(parent, title, true)
		}
		if e.Phase && e.parent == parent {
			return e
		}
	}
}

func nameOf(parent *Entry, title string) string {
	if parent == nil {
		return title
	}
	return parent.Name + Separator + title
}

func numbered(title string, n int) string {
	if n == 1 {
		return title
	}
	return title + " (" + strconv.Itoa(n) + ")"
}

// claim returns the entry with the first name that this run has not given out. An earlier run may have left it.
func (t *Tracker) claim(parent *Entry, wanted string, phase bool) *Entry {
	key := nameOf(parent, wanted)
	for {
		t.repeats[key]++
		title := numbered(wanted, t.repeats[key])
		e := t.named[nameOf(parent, title)]
		switch {
		case e == nil && (len(t.named) >= maxItems || parent != nil && (parent.unlisted || parent.depth >= maxDepth)):
			delete(t.repeats, key)
			e = &Entry{parent: parent, unlisted: true}
			e.Name = parent.ItemName()
		case e == nil:
			e = t.insert(parent, saved{Item: Item{Name: nameOf(parent, title), Title: title, Parent: parent.ItemName()}})
		case e.claimed || e.parent != parent:
			continue
		case e.State == Done || e.State == Failed:
			e.earlier = new(e.Item)
		}
		e.claimed = true
		e.Phase = phase
		e.State = Queued
		e.Status = ""
		e.Winner = false
		e.Began = time.Time{}
		e.Ended = time.Time{}
		return e
	}
}

func (t *Tracker) insert(parent *Entry, item saved) *Entry {
	e := &Entry{saved: item, parent: parent, depth: 1}
	if parent == nil {
		t.top = append(t.top, e)
	} else {
		e.depth = parent.depth + 1
		parent.children = append(parent.children, e)
	}
	t.named[e.Name] = e
	return e
}

// Begin starts an entry's clock. An entry may be begun many times, and by several branches at once, each of which calls End.
func (t *Tracker) Begin(e *Entry) {
	defer t.change()()
	e.holds++
	if e.holds > 1 {
		return
	}
	e.State = Running
	e.Status = ""
	e.verdict = ""
	e.Began = t.config.Now()
	e.Ended = time.Time{}
	if t.isLive(e) {
		t.tellBegin(e)
	}
}

// End stops an entry's clock. why is shown for one that has failed, unless the flow has had its own word on that.
func (t *Tracker) End(e *Entry, state State, why string) {
	why = shorten(t.config.Mask(why), maxStatus)
	defer t.change()()
	e.holds = max(0, e.holds-1)
	if e.holds > 0 {
		return
	}
	if e.verdict != "" && (state == Done || state == e.verdict) {
		state = e.verdict
		why = e.Status
	}
	if t.isLive(e) {
		t.tellBegin(e)
	}
	e.end(state, t.config.Now())
	e.Status = why
	if e.earlier != nil { // it was only replayed
		e.Began = e.earlier.Began
		e.Ended = e.earlier.Ended
		e.Seconds = e.earlier.Seconds
	}
	if e.told {
		e.told = false
		t.tell(event.ItemEnds, e)
	}
}

// end stops the item's clock, if that is running.
func (i *Item) end(state State, now time.Time) {
	if i.State.active() {
		i.Ended = now
		i.Seconds += max(0, now.Sub(i.Began).Seconds())
	}
	if state == Queued {
		i.Ended = time.Time{}
	}
	i.State = state
}

func (s State) active() bool { return s == Running || s == Waiting }

// Over reports whether an item in that state has ended, or will never begin.
func (s State) Over() bool { return s != Queued && !s.active() }

// SetStatus gives an entry the flow's words. Unless state is "", it is how the entry ends, or has ended.
func (t *Tracker) SetStatus(e *Entry, text string, state State) {
	text = shorten(t.config.Mask(text), maxStatus)
	defer t.change()()
	e.Status = text
	e.verdict = state
	if state == "" || state == e.State || e.State.active() {
		return
	}
	e.State = state
	if t.isLive(e) && !e.Began.IsZero() {
		t.tell(event.ItemEnds, e)
	}
}

// SetWinner marks an entry as chosen.
func (t *Tracker) SetWinner(e *Entry) {
	defer t.change()()
	e.Winner = true
}

// Touch says that a step of the named item is really carried out, and not replayed.
func (t *Tracker) Touch(name string) {
	t.mu.Lock()
	defer t.unlock()
	t.replaying = false
	for _, e := range slices.Backward(slices.Collect(t.named[name].lineage)) {
		e.earlier = nil
		t.tellBegin(e)
	}
}

// Wait shows the named item as waiting until over is called, which may happen more than once. If it is a phase, its item waits too.
func (t *Tracker) Wait(name string) (over func()) {
	if name == "" {
		return func() {}
	}
	count := func(n int) {
		defer t.change()()
		for e := range t.named[name].lineage {
			e.waits += n
			if !e.Phase {
				break
			}
		}
	}
	count(1)
	return sync.OnceFunc(func() { count(-1) })
}

// Find returns the names of the items that a person may mean by text: the one with that name, or else all whose names end in it.
func (t *Tracker) Find(text string) (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.named[text] != nil {
		return []string{text}
	}
	for _, e := range t.all() {
		if endsWith(e.Name, text) {
			names = append(names, e.Name)
		}
	}
	return names
}

// StateOf returns the state of the named item, or "" if there is none.
func (t *Tracker) StateOf(name string) State {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.named[name]; e != nil {
		return e.State
	}
	return ""
}

func (e *Entry) contains(inner *Entry) bool {
	for around := range inner.lineage {
		if around == e {
			return true
		}
	}
	return false
}

// all returns the entries, each after its parent. t.mu is held.
func (t *Tracker) all() []*Entry {
	all := make([]*Entry, 0, len(t.named))
	var add func([]*Entry)
	add = func(entries []*Entry) {
		for _, e := range entries {
			all = append(all, e)
			add(e.children)
		}
	}
	add(t.top)
	return all
}

// Finish ends what the run has left open, and writes the board for the last time.
func (t *Tracker) Finish() {
	done := t.change()
	t.over = true
	for _, e := range t.all() {
		if !e.State.Over() {
			e.end(Stopped, t.config.Now())
		}
	}
	file := t.file
	done()
	file.close()
}

// DropUnused removes the items that an earlier run never began, and that this one has not named. Call it once the flow has returned.
func (t *Tracker) DropUnused() {
	defer t.change()()
	unused := func(e *Entry) bool { return !e.claimed && e.Seconds == 0 && e.Turns == 0 && len(e.children) == 0 }
	for _, e := range t.all() {
		if unused(e) {
			delete(t.named, e.Name)
		}
	}
	isGone := func(e *Entry) bool { return t.named[e.Name] == nil }
	t.top = slices.DeleteFunc(t.top, isGone)
	for _, e := range t.named {
		e.children = slices.DeleteFunc(e.children, isGone)
	}
}

// Resume readies the board for a run that goes on from an earlier one, whose items it has.
func (t *Tracker) Resume() {
	defer t.change()()
	t.over = false
	t.replaying = true
	clear(t.repeats)
	for _, e := range t.named {
		e.claimed = false
		e.earlier = nil
		e.holds = 0
	}
}
