package run

import (
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
)

// A run searches its folders for .env files as it starts. These functions find those that
// lie deeper, on another machine, or were made since. Each is called before the effect is recorded.

func learnFile(masker secret.Masker, path, text string) {
	if secret.IsDotenv(path) {
		masker.LearnDotenv(text)
	}
}

// learnFolder searches again after a turn, which may have written a file that no diff shows.
func learnFolder(masker secret.Masker, env *environment.Environment) {
	if _, isFar := env.Machine.(machine.Remote); !isFar {
		masker.LearnProject(env.Dir)
	}
}

// learnCommand learns the .env files that a command names, and those in a diff that it printed.
func learnCommand(masker secret.Masker, env *environment.Environment, e *effect.Exec, stdout string) {
	const mostFiles = 16
	masker.LearnPatch(stdout)
	words := strings.FieldsFunc(e.Command(), func(r rune) bool { return strings.ContainsRune(" \t\n\"'`;&|<>()=", r) })
	files := slices.DeleteFunc(words, func(word string) bool { return !secret.IsDotenv(word) })
	for _, path := range files[:min(len(files), mostFiles)] {
		if text, err := env.Read(path); err == nil {
			masker.LearnDotenv(text)
		}
	}
}
