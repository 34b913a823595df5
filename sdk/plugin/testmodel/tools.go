package testmodel

import (
	"encoding/json"
	"fmt"
	"regexp"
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

// mcpCall returns call under the name that the CLI gave the tool, or nil if it offers none such.
func mcpCall(request Request, call Call) *Call {
	for _, tool := range request.Tools {
		if tool.Name == call.Name || strings.HasSuffix(tool.Name, "_"+call.Name) || strings.HasSuffix(tool.Name, "-"+call.Name) {
			return &Call{Name: tool.Name, Arguments: call.Arguments}
		}
	}
	if request.Offers("exec") { // its input is JavaScript, which can reach every tool
		program := fmt.Sprintf("text(await tools[ALL_TOOLS.find(t => t.name.endsWith(%s)).name](%s))", marshal("_"+call.Name), call.Arguments)
		return &Call{Name: "exec", Arguments: marshal(program)}
	}
	if request.Offers("run_code") { // likewise
		program := fmt.Sprintf("return await tools[Object.keys(tools).find(name => name.endsWith(%s))](%s)", marshal("_"+call.Name), call.Arguments)
		return &Call{Name: "run_code", Arguments: marshal(object{"code": program, "description": "scripted"})}
	}
	return dispatch(request, call)
}

// dispatch calls a tool that the CLI only mentions, through its tool for calling others.
func dispatch(request Request, call Call) *Call {
	mentioned := func(pattern string) string {
		if match := regexp.MustCompile(pattern).FindSubmatch(request.Body); match != nil {
			return string(match[1])
		}
		return ""
	}
	if name := mentioned(`(mcp__[\w-]+__` + regexp.QuoteMeta(call.Name) + `)\b`); name != "" && request.Offers("tool_call") {
		return &Call{Name: "tool_call", Arguments: marshal(object{"name": name, "arguments": call.Arguments})}
	}
	if server := mentioned(`- ([\w-]+) \(\d+ tools?\)`); server != "" && request.Offers("use_tool") { // only servers are named
		return &Call{Name: "use_tool", Arguments: marshal(object{"tool_name": server + "__" + call.Name, "tool_input": call.Arguments})}
	}
	return nil
}
