package plugin

import "slices"

// Preset returns the manifest under which the adapter drives one of its Presets.
// Its Name, Version and Protocol are the adapter's.
func (m Manifest) Preset(name string) (Manifest, bool) {
	i := slices.IndexFunc(m.Presets, func(preset Manifest) bool { return preset.Name == name })
	if i < 0 {
		return Manifest{}, false
	}
	preset := m.Presets[i]
	preset.Name, preset.Version, preset.Protocol = m.Name, m.Version, m.Protocol
	return preset, true
}

// completed returns m with the fields that [Serve] derives from the others, in the presets too.
func (m Manifest) completed() Manifest {
	m.Protocol = Protocol
	m.Unverified = m.Program != "" && len(m.Tested) == 0
	m.Presets = slices.Clone(m.Presets)
	for i, preset := range m.Presets {
		preset.Version, preset.RoutesKeys = m.Version, m.RoutesKeys
		m.Presets[i] = preset.completed()
	}
	return m.Hush()
}

func (m Manifest) validatePresets(require requirement) {
	taken := []string{m.Name}
	for _, preset := range m.Presets {
		require(!slices.Contains(taken, preset.Name), "the name of the preset %q is taken", preset.Name)
		require(preset.Program != "" && !preset.Generic && len(preset.Presets)+len(preset.Aliases) == 0,
			"the preset %q needs a program, and may have neither presets nor aliases, nor be generic", preset.Name)
		taken = append(taken, preset.Name)
		preset.Version = m.Version
		preset.Presets = nil
		err := preset.Validate()
		require(err == nil, "preset %q: %w", preset.Name, err)
	}
}
