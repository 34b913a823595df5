package testmodel

import (
	"encoding/json"
	"time"
)

// A responsesTool is a tool, or a namespace of tools.
type responsesTool struct {
	Name       string
	Parameters json.RawMessage
	Tools      []responsesTool
}

type responsesItem struct {
	Type      string
	Role      Role
	Content   prose
	Name      string
	Arguments string          // of a function_call
	Input     json.RawMessage // of a custom_tool_call
	Output    prose
	Tools     []responsesTool // of additional_tools
}

// responsesInput is a list of items, or one user's text.
type responsesInput []responsesItem

func (in *responsesInput) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]responsesItem)(in))
	}
	*in = responsesInput{{Role: User}}
	return json.Unmarshal(data, &(*in)[0].Content)
}

// decodeResponses reads a request of OpenAI's Responses API.
func decodeResponses(data []byte) (Request, error) {
	var body struct {
		Model        string
		Stream       bool
		Instructions string
		Input        responsesInput
		Tools        []responsesTool
	}
	err := json.Unmarshal(data, &body)
	request := Request{Model: body.Model, Stream: body.Stream, System: body.Instructions}
	request.addTools("", body.Tools)
	for _, item := range body.Input {
		switch item.Type {
		case "function_call":
			request.addCall(item.Name, []byte(item.Arguments))
		case "custom_tool_call":
			request.addCall(item.Name, item.Input)
		case "function_call_output", "custom_tool_call_output":
			request.addResult(item.Output)
		case "additional_tools":
			request.addTools("", item.Tools)
		case "message", "":
			request.add(item.Role, item.Content)
		}
	}
	return request, err
}

func (r *Request) addTools(namespace string, tools []responsesTool) {
	for _, tool := range tools {
		if len(tool.Tools) > 0 {
			r.addTools(tool.Name, tool.Tools)
			continue
		}
		r.Tools = append(r.Tools, Tool{Name: tool.Name, Schema: tool.Parameters})
		if namespace != "" && namespace != "functions" { // the default one
			if r.namespaces == nil {
				r.namespaces = map[string]string{}
			}
			r.namespaces[tool.Name] = namespace
		}
	}
}

func encodeResponses(model string, reply Reply) (whole object, events []object) {
	whole = object{"id": newID("resp_"), "object": "response", "created_at": time.Now().Unix(), "model": model}
	output := []object{}
	events = []object{{"type": "response.created", "response": with(whole, object{"status": "in_progress", "output": output})}}
	add := func(item, emptied object, middle ...object) {
		index := len(output)
		output = append(output, item)
		events = append(events, object{"type": "response.output_item.added", "output_index": index, "item": with(item, emptied)})
		for _, event := range middle {
			events = append(events, with(event, object{"item_id": item["id"], "output_index": index, "content_index": 0}))
		}
		events = append(events, object{"type": "response.output_item.done", "output_index": index, "item": item})
	}
	if reply.Reasoning != "" {
		summary := []object{{"type": "summary_text", "text": reply.Reasoning}}
		add(object{"type": "reasoning", "id": newID("rs_"), "summary": summary}, object{"summary": []object{}})
	}
	if reply.Text != "" {
		text := object{"type": "output_text", "text": reply.Text, "annotations": []object{}}
		add(object{"type": "message", "id": newID("msg_"), "role": "assistant", "status": "completed", "content": []object{text}},
			object{"content": []object{}, "status": "in_progress"},
			object{"type": "response.content_part.added", "part": with(text, object{"text": ""})},
			object{"type": "response.output_text.delta", "delta": reply.Text})
	}
	if reply.Call != nil {
		add(responsesCall(reply.Call, reply.namespace), nil)
	}
	usage := object{
		"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
		"input_tokens_details": object{"cached_tokens": 0}, "output_tokens_details": object{"reasoning_tokens": 0},
	}
	whole = with(whole, object{"status": "completed", "output": output, "usage": with(usage, reply.Usage)})
	return whole, append(events, object{"type": "response.completed", "response": whole})
}

func responsesCall(call *Call, namespace string) object {
	item := object{"id": newID("fc_"), "call_id": newID("call_"), "name": call.Name, "status": "completed"}
	if namespace != "" {
		item["namespace"] = namespace
	}
	var input string
	if json.Unmarshal(call.Arguments, &input) == nil {
		return with(item, object{"type": "custom_tool_call", "input": input})
	}
	return with(item, object{"type": "function_call", "arguments": string(call.Arguments)})
}
