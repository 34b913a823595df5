package agent

import (
	"fmt"
	"path"

	"hmz.local/core/internal/fsutil/bundle"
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
	var all []bundle.File
	for _, skill := range s.kit.Skills {
		dir := path.Join(root, folder, skill.Name)
		list += fmt.Sprintf("- %s (%s): %s\n", skill.Name, path.Join(s.files.scratch, dir, "SKILL.md"), skill.Description)
		for _, file := range skill.Files {
			all = append(all, bundle.File{Name: path.Join(dir, file.Path), Data: file.Data, Mode: 0o600 | file.Mode&0o100})
		}
	}
	if err := s.files.write(all...); err != nil {
		return fmt.Errorf("cannot mount the skills: %w", err)
	}
	if spec.Skills = path.Join(s.files.scratch, root); folder == "" {
		spec.Skills, s.skillList = "", "\n\nYou have these skills. Read a skill's file before work that it applies to.\n"+list
	}
	return nil
}
