package checkpoint

import "slices"

// Notes returns what the user should know of the changes that the patch does not show.
func (d Diff) Notes() []string {
	var ignored, omitted []string
	for _, f := range d.Files {
		if f.Omitted {
			omitted = append(omitted, f.Path+" ("+f.Status+")")
		} else if f.Ignored {
			ignored = append(ignored, f.Path+" ("+f.Status+")")
		}
	}
	notes := slices.Clone(d.Caveats)
	if len(ignored) > 0 {
		notes = append(notes, "also changed, but ignored by git: "+Few(ignored))
	}
	if len(omitted) > 0 {
		notes = append(notes, "also changed, but too large to keep: "+Few(omitted))
	}
	if d.Undone {
		notes = append(notes, "this run has been undone")
	}
	if len(d.Files) == 0 {
		notes = append(notes, "the run changed no file")
	}
	return notes
}
