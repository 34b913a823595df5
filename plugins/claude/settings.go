package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"hmz.local/sdk/plugin"
)

// userSettings are the parts of claude's settings files that decide who pays.
type userSettings struct {
	env    map[string]string // which claude lays over its environment
	ownEnv map[string]string // the same without the project's, unless the user trusts that
	source map[string]string // the file of each variable
	helper string            // the file that names an apiKeyHelper, or ""
	state  settingsFile      // .claude.json
}

type settingsFile struct {
	Env        map[string]any
	Helper     *string `json:"apiKeyHelper"`
	ConsoleKey string  `json:"primaryApiKey"`
	// Answers hold the end of each key that claude has asked about.
	Answers struct{ Approved, Rejected []string } `json:"customApiKeyResponses"`
}

func readJSON(file string, into any) {
	content, _ := plugin.ReadSettings(file)
	_ = json.Unmarshal(content, into) // claude too goes on without a file that it cannot read
}

func readSettings(survey plugin.Survey) userSettings {
	state := filepath.Join(survey.Env["HOME"], ".claude.json")
	if survey.Env[manifest.Home.Env] != "" {
		state = filepath.Join(survey.Home, ".claude.json")
	}
	own := filepath.Join(survey.Home, "settings.json")
	projects := []string{filepath.Join(survey.Workdir, ".claude", "settings.json"), filepath.Join(survey.Workdir, ".claude", "settings.local.json")}
	files := slices.Concat([]string{state, own}, projects) // the later wins
	for _, managed := range []string{"/etc/claude-code", "/Library/Application Support/ClaudeCode"} {
		parts, _ := filepath.Glob(managed + "/managed-settings.d/*.json") // the pattern is good
		files = slices.Concat(files, []string{managed + "/managed-settings.json"}, parts)
	}
	s := userSettings{env: map[string]string{}, ownEnv: map[string]string{}, source: map[string]string{}}
	for _, file := range files {
		var read settingsFile
		readJSON(file, &read)
		for name, value := range read.Env {
			s.env[name] = fmt.Sprint(value)
			s.source[name] = survey.Shown(file)
			if survey.Trusted || file == own || !slices.Contains(projects, file) {
				s.ownEnv[name] = s.env[name]
			}
		}
		switch {
		case file == state:
			s.state = read
		case read.Helper == nil:
		case *read.Helper == "":
			s.helper = ""
		default:
			s.helper = survey.Shown(file)
		}
	}
	if survey.Account {
		s.yieldTo(plugin.Spec{Account: true, Variables: survey.Variables})
	}
	return s
}

// yieldTo removes the settings that [command] overrules when an account is in force.
func (s *userSettings) yieldTo(account plugin.Spec) {
	s.helper = ""
	for _, env := range []map[string]string{s.env, s.ownEnv} {
		if usesKey(account) {
			clear(env)
		}
		maps.Copy(env, route(account))
	}
}

// declined returns the endings of the keys that the user has told claude not to use.
func (s userSettings) declined() []string {
	answers := s.state.Answers
	return slices.DeleteFunc(slices.Clone(answers.Rejected), func(ending string) bool {
		return ending == "" || slices.Contains(answers.Approved, ending)
	})
}

// over returns the survey's variables, overlaid with those from claude's settings.
func over(survey plugin.Survey, fromSettings map[string]string) map[string]string {
	env := map[string]string{}
	maps.Copy(env, survey.Env)
	maps.Copy(env, fromSettings)
	return env
}
