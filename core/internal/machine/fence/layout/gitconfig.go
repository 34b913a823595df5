package layout

import "hmz.local/core/internal/machine/fence/gitconfig"

const maxConfig = gitconfig.MaxSize

// A configLine is a line of git's settings, with what a fence needs to ask of it.
type configLine struct{ gitconfig.Line }

// A setting's name is section.key in lower case.
type setting struct{ name, value string }

func readConfig(path string) (settings []setting) {
	for _, line := range gitconfig.Split(string(readStart(path, maxConfig))) {
		settings = append(settings, setting{line.Name, line.Value})
	}
	return settings
}

func splitConfig(text string) (lines []configLine) {
	for _, line := range gitconfig.Split(text) {
		lines = append(lines, configLine{line})
	}
	return lines
}

func joinConfig(lines []configLine) string {
	var plain []gitconfig.Line
	for _, line := range lines {
		plain = append(plain, line.Line)
	}
	return gitconfig.Join(plain)
}
