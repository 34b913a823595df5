package testmodel

import (
	"encoding/json"
	"time"
)

// decodeChat reads a request of the Chat Completions API.
func decodeChat(data []byte) (Request, error) {
	var body struct {
		Model    string
		Stream   bool
		Messages []struct {
			Role    Role
			Content prose
			Calls   []struct {
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
		}
		Tools []struct {
			Function struct {
				Name   string
				Schema json.RawMessage `json:"parameters"`
			}
		}
	}
	err := json.Unmarshal(data, &body)
	request := Request{Model: body.Model, Stream: body.Stream}
	for _, tool := range body.Tools {
		request.Tools = append(request.Tools, Tool(tool.Function))
	}
	for _, message := range body.Messages {
		if message.Role == ToolResult {
			request.addResult(message.Content)
			continue
		}
		request.add(message.Role, message.Content)
		for _, call := range message.Calls {
			request.addCall(call.Function.Name, []byte(call.Function.Arguments))
		}
	}
	return request, err
}

func encodeChat(model string, reply Reply) (whole object, events []object) {
	message, finish := object{"role": "assistant", "content": nil}, "stop"
	if reply.Reasoning != "" {
		message["reasoning_content"] = reply.Reasoning
	}
	if reply.Text != "" {
		message["content"] = reply.Text
	}
	if call := reply.Call; call != nil {
		finish = "tool_calls"
		function := object{"name": call.Name, "arguments": string(call.Arguments)}
		message["tool_calls"] = []object{{"index": 0, "id": newID("call_"), "type": "function", "function": function}}
	}
	usage := object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
	usage = with(usage, reply.Usage)
	chunk := object{"id": newID("chatcmpl-"), "object": "chat.completion.chunk", "created": time.Now().Unix(), "model": model}
	whole = with(chunk, object{
		"object": "chat.completion", "usage": usage,
		"choices": []object{{"index": 0, "message": message, "finish_reason": finish}},
	})
	return whole, []object{
		with(chunk, object{"choices": []object{{"index": 0, "delta": message, "finish_reason": nil}}}),
		with(chunk, object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": finish}}, "usage": usage}),
	}
}
