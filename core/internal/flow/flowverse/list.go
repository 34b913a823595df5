package flowverse

import "hmz.local/core/internal/flow/interp"

// An Entry is a flow, or a module that could not be loaded.
type Entry struct {
	Name  string // the ref to type
	Verse string // local, user, official or an added one
	Path  string
	Flow  *interp.Flow // nil if Err is set
	Err   error
	// Shadowed says that an earlier flowverse has a module of the same name.
	Shadowed bool
}

// List returns every flow that is not hidden, in the order of the search. What
// is broken gets an entry with its error, and hides nothing else.
func List(workspace string) ([]Entry, error) {
	all, err := verses(workspace)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	taken := map[string]bool{}
	for i, v := range all {
		if i > 0 && v.dir == all[i-1].dir {
			continue // the workspace is the home
		}
		sources, err := v.sources()
		if err != nil {
			entries = append(entries, Entry{Name: "@" + v.name, Verse: v.name, Path: v.dir, Err: err})
		}
		for _, s := range sources {
			entries = append(entries, s.entries(taken[s.id()])...)
			taken[s.id()] = true
		}
	}
	return entries, nil
}

func (s source) entries(shadowed bool) []Entry {
	base := Entry{Name: s.id(), Verse: s.verse.name, Path: s.path(), Shadowed: shadowed}
	if shadowed {
		base.Name = "@" + s.verse.name + "/" + s.id()
	}
	module, err := s.load()
	if err != nil {
		base.Err = err
		return []Entry{base}
	}
	unnamed, _ := module.Flow("") // nil if every flow needs its name
	var entries []Entry
	for _, f := range module.Flows {
		if f.Hidden {
			continue
		}
		entry := base
		entry.Flow = f
		if f != unnamed {
			entry.Name += ":" + f.Name
		}
		entries = append(entries, entry)
	}
	return entries
}

// An EntryView is a flow as `hmz flow list --json` gives it.
type EntryView struct {
	Name        string `json:"name"`
	Verse       string `json:"verse"`
	Path        string `json:"path"`
	Description string `json:"description"`
	Shadowed    bool   `json:"shadowed"`
	Error       string `json:"error"`
}

// View returns the entry as plain data.
func (e Entry) View() EntryView {
	entry := EntryView{Name: e.Name, Verse: e.Verse, Path: e.Path, Shadowed: e.Shadowed}
	if e.Err != nil {
		entry.Error = e.Err.Error()
	}
	if e.Flow != nil {
		entry.Description = e.Flow.Description
	}
	return entry
}
