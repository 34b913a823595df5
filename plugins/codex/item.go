package main

import (
	"encoding/json"
	"strings"
)

// An item is one step of a turn. Its type says which fields are set.
type item struct {
	ID        string
	Type      string
	ClientID  string
	Text      string
	Questions []asyncQuestion
	Summary   []string
	Content   []string
	Command   string
	Changes   []change
	Server    string
	Tool      string
	Arguments json.RawMessage
	Prompt    string
	Query     string
	Action    struct{ Type string } // of a search
	Path      string
}

const patchTool = "apply_patch"

type change struct {
	Path string `json:"path"`
	Diff string `json:"diff"`
}

// call returns a tool's name and arguments, or "" for an item of another kind.
func (i item) call() string {
	switch i.Type {
	case "commandExecution":
		return "shell " + i.Command
	case "fileChange":
		text := []string{patchTool}
		for _, change := range i.Changes {
			text = append(text, change.Path)
		}
		return strings.Join(text, " ")
	case "mcpToolCall":
		return i.Server + "." + i.Tool + " " + string(i.Arguments)
	case "collabAgentToolCall":
		return i.Tool + " " + i.Prompt
	case "webSearch":
		return "web_search " + i.Query
	case "imageView":
		return "view_image " + i.Path
	}
	return ""
}
