package testmodel

import (
	"fmt"
	"regexp"
	"strings"
)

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
