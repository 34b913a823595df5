package main

import (
	"slices"
	"strings"
)

// stateful are the commands that change the conversation or the settings without
// asking the model. Unlike the others, they cannot be tried first and then sent as text.
var stateful = []string{
	"/autocompact", "/clear", "/color", "/config", "/effort", "/fast", "/focus", "/heapdump", "/mcp", "/model",
	"/name", "/new", "/output-style", "/reload-plugins", "/rename", "/reset", "/settings",
}

// asText keeps claude from taking text for a command.
func asText(text string) string {
	if strings.HasPrefix(text, "/") {
		return " " + text
	}
	return text
}

// wordPrompt returns what to send for a prompt. claude takes a leading slash for a command, but a task such as "/login returns
// 500" is meant for the model. again, unless "", is what to send next if claude answers the first without the model.
func wordPrompt(prompt string) (first, again string) {
	if !strings.HasPrefix(prompt, "/") {
		return prompt, ""
	}
	switch words := strings.Fields(prompt); {
	case len(words) == 1:
		return prompt, ""
	case !slices.Contains(stateful, words[0]):
		return prompt, asText(prompt)
	case len(words) == 2: // as in "/model opus"
		return prompt, ""
	}
	return asText(prompt), ""
}
