// Package skill reads skills: folders of instructions for an agent, each with a SKILL.md.
package skill

import "io/fs"

// A Skill is a folder as it was when it was read, so no later edit changes a run.
type Skill struct {
	Name, Description string
	Files             []File
}

// A File is a regular file of a skill.
type File struct {
	Path string // under the skill's folder
	Data []byte
	Mode fs.FileMode
}
