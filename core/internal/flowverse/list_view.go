package flowverse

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
