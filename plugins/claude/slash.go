package main

import (
	"slices"
	"strings"
)

// claude takes a prompt that starts with a slash and a command's name for that
// command. But a task such as "/login returns 500" is meant for the model.

// stateful are the commands that change the conversation or the settings without
// asking the model. A sentence must not run one before it is known for a sentence.
var stateful = []string{
	"/autocompact", "/clear", "/color", "/config", "/effort", "/fast", "/focus", "/heapdump", "/mcp", "/model",
	"/name", "/new", "/output-style", "/reload-plugins", "/rename", "/reset", "/settings",
}

// isSentence reports whether a prompt starts with a slash and has more words than a command and one argument.
func isSentence(prompt string) bool {
	return strings.HasPrefix(prompt, "/") && len(strings.Fields(prompt)) > 2
}

// asText keeps claude from taking text for a command.
func asText(text string) string {
	if strings.HasPrefix(text, "/") {
		return " " + text
	}
	return text
}

// wordPrompt returns what to send for a prompt. again, unless "", is what to send
// next if claude answers that without the model.
func wordPrompt(prompt string) (first, again string) {
	switch {
	case !isSentence(prompt):
		return prompt, ""
	case slices.Contains(stateful, strings.Fields(prompt)[0]):
		return asText(prompt), ""
	}
	return prompt, asText(prompt)
}
