package testmodel

import "encoding/json"

// decodeMessages reads a request of Anthropic's Messages API.
func decodeMessages(data []byte) (Request, error) {
	var body struct {
		Model    string
		Stream   bool
		System   prose
		Messages []struct {
			Role    Role
			Content prose
		}
		Tools []struct {
			Name   string
			Schema json.RawMessage `json:"input_schema"`
		}
	}
	err := json.Unmarshal(data, &body)
	request := Request{Model: body.Model, Stream: body.Stream, System: body.System.String()}
	for _, tool := range body.Tools {
		request.Tools = append(request.Tools, Tool(tool))
	}
	for _, message := range body.Messages {
		for _, block := range message.Content {
			switch block.Type {
			case "tool_use":
				request.addCall(block.Name, block.Input)
			case "tool_result":
				request.addResult(block.Content)
			default:
				request.add(message.Role, prose{block})
			}
		}
	}
	return request, err
}

func encodeMessages(model string, reply Reply) (whole object, events []object) {
	whole = object{"id": newID("msg_"), "type": "message", "role": "assistant", "model": model}
	usage := with(object{"input_tokens": InputTokens, "output_tokens": OutputTokens}, reply.Usage)
	// As in the real API, the opening count of output tokens is not the final one.
	events = []object{{"type": "message_start", "message": with(whole, object{
		"content": []object{}, "stop_reason": nil, "usage": with(usage, object{"output_tokens": 1}),
	})}}
	content, stop := []object{}, "end_turn"
	add := func(block, emptied object, deltas ...object) {
		index := len(content)
		content = append(content, block)
		events = append(events, object{"type": "content_block_start", "index": index, "content_block": with(block, emptied)})
		for _, delta := range deltas {
			events = append(events, object{"type": "content_block_delta", "index": index, "delta": delta})
		}
		events = append(events, object{"type": "content_block_stop", "index": index})
	}
	if reply.Reasoning != "" {
		add(object{"type": "thinking", "thinking": reply.Reasoning, "signature": "scripted"}, object{"thinking": "", "signature": ""},
			object{"type": "thinking_delta", "thinking": reply.Reasoning}, object{"type": "signature_delta", "signature": "scripted"})
	}
	if reply.Text != "" {
		add(object{"type": "text", "text": reply.Text}, object{"text": ""}, object{"type": "text_delta", "text": reply.Text})
	}
	if call := reply.Call; call != nil {
		stop = "tool_use"
		add(object{"type": "tool_use", "id": newID("toolu_"), "name": call.Name, "input": call.Arguments}, object{"input": object{}},
			object{"type": "input_json_delta", "partial_json": string(call.Arguments)})
	}
	events = append(events,
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": with(object{"output_tokens": OutputTokens}, reply.Usage)},
		object{"type": "message_stop"})
	return with(whole, object{"content": content, "stop_reason": stop, "usage": usage}), events
}
