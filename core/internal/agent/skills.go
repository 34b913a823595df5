package agent

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"hmz.local/sdk/plugin"
)

// mountSkills writes the kit's skills beside the adapter's own files, so that
// they go with the session and are never in the user's tree. A CLI that cannot
// be pointed there is told of them in its first prompt.
func (s *Session) mountSkills(spec *plugin.Spec) error {
	if s.skillList = ""; len(s.kit.Skills) == 0 {
		return nil
	}
	const root = "skills"
	folder, list := s.agent.Adapter.Manifest.Skills, ""
	for _, skill := range s.kit.Skills {
		for _, file := range skill.Files {
			name := path.Join(root, cmp.Or(folder, "."), skill.Name, file.Path)
			written, err := s.files.WriteScratchMode(name, file.Data, file.Mode)
			if err != nil {
				return fmt.Errorf("cannot mount skill %s: %w", skill.Name, err)
			}
			if spec.Skills = filepath.Join(strings.TrimSuffix(written, name), root); file.Path == "SKILL.md" {
				list += fmt.Sprintf("- %s (%s): %s\n", skill.Name, written, skill.Description)
			}
		}
	}
	if folder == "" {
		spec.Skills, s.skillList = "", "\n\nYou have these skills. Read a skill's file before work that it applies to.\n"+list
	}
	return nil
}
