package trace

import (
	"maps"
	"slices"
)

// flow returns the process of the flow itself.
func (b *builder) flow(whole *slice) *process {
	main := &strand{title: "main", whole: whole}
	for _, step := range slices.Sorted(maps.Keys(b.commands)) {
		main.add(b.commands[step])
	}
	for _, mark := range b.marks {
		main.add(mark)
	}
	return &process{name: "flow · " + whole.Name, labels: catFlow, strands: []*strand{main}}
}
