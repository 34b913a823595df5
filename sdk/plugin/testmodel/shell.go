package testmodel

import (
	"encoding/json"
	"slices"
	"strings"
)

// shellTools are the names that CLIs give their shell, in lower case.
var shellTools = []string{
	"bash", "exec_command", "shell_command", "shell", "run_shell_command",
	"run_terminal_cmd", "run_terminal_command", "execute_command",
}

// shellCall returns the call that runs command, or nil if no tool can.
func shellCall(tools []Tool, command string) *Call {
	for _, tool := range tools {
		if slices.Contains(shellTools, strings.ToLower(tool.Name)) {
			return &Call{Name: tool.Name, Arguments: marshal(shellArguments(tool.Schema, command))}
		}
	}
	if (Request{Tools: tools}).Offers("run_commands") {
		return &Call{Name: "run_commands", Arguments: marshal(object{"commands": []string{command}})}
	}
	if (Request{Tools: tools}).Offers("exec") { // its input is JavaScript, which can reach the shell
		program := "text((await tools.exec_command(" + string(marshal(object{"cmd": command})) + ")).output)"
		return &Call{Name: "exec", Arguments: marshal(program)}
	}
	if (Request{Tools: tools}).Offers("run_code") { // likewise
		program := "return await tools.bash(" + string(marshal(object{"command": command})) + ")"
		return &Call{Name: "run_code", Arguments: marshal(object{"code": program, "description": "scripted"})}
	}
	return nil
}

// shellArguments fits command to the tool's schema, and fills in whatever else
// that requires, such as a description or a timeout.
func shellArguments(raw json.RawMessage, command string) object {
	var schema struct {
		Required   []string
		Properties map[string]struct{ Type any }
	}
	_ = json.Unmarshal(raw, &schema) // with no schema, {"command": …} is the best guess
	arguments := object{}
	for _, name := range schema.Required {
		switch schema.Properties[name].Type {
		case "boolean":
			arguments[name] = false
		case "integer", "number":
			arguments[name] = 60000
		default:
			arguments[name] = "scripted"
		}
	}
	name := "command"
	if _, ok := schema.Properties["cmd"]; ok {
		name = "cmd"
	}
	arguments[name] = command
	if schema.Properties[name].Type == "array" {
		arguments[name] = []string{"sh", "-c", command}
	}
	return arguments
}
