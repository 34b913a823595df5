package testmodel

import (
	"fmt"
	"strings"
)

// mcpCall returns call under the name that the CLI gave the tool, or nil if it offers none such.
func mcpCall(request Request, call Call) *Call {
	for _, tool := range request.Tools {
		if tool.Name == call.Name || strings.HasSuffix(tool.Name, "_"+call.Name) {
			return &Call{Name: tool.Name, Arguments: call.Arguments}
		}
	}
	if request.Offers("exec") { // its input is JavaScript, which can reach every tool
		program := fmt.Sprintf("text(await tools[ALL_TOOLS.find(t => t.name.endsWith(%s)).name](%s))", marshal("_"+call.Name), call.Arguments)
		return &Call{Name: "exec", Arguments: marshal(program)}
	}
	return nil
}
