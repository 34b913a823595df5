package adapter

// presets returns a listing for each CLI that the adapter has a preset for. Their CLIs are not yet sought.
func (l Listing) presets() (presets []Listing) {
	if l.Err != nil {
		return nil
	}
	for _, preset := range l.Manifest.Presets {
		manifest, _ := l.Manifest.Preset(preset.Name)
		presets = append(presets, Listing{Name: preset.Name, Path: l.Path, Manifest: manifest, SHA256: l.SHA256, Preset: true})
	}
	return presets
}

// withPresets adds to the adapters those of their presets whose names no adapter has.
func withPresets(adapters []Listing) []Listing {
	taken := map[string]bool{}
	for _, l := range adapters {
		taken[l.Name] = true
	}
	all := adapters
	for _, l := range adapters {
		for _, preset := range l.presets() {
			if !taken[preset.Name] {
				all, taken[preset.Name] = append(all, preset), true
			}
		}
	}
	return all
}
