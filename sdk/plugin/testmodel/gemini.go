package testmodel

import "encoding/json"

// decodeGemini reads a request of the Gemini API, whose path names the model.
func decodeGemini(data []byte, model string, stream bool) (Request, error) {
	type content struct {
		Role  string
		Parts []struct {
			Text         prose
			FunctionCall *struct {
				Name string
				Args json.RawMessage
			}
			FunctionResponse *struct{ Response struct{ Output, Error prose } }
		}
	}
	var body struct {
		SystemInstruction content
		Contents          []content
		Tools             []struct {
			FunctionDeclarations []struct {
				Name   string
				Schema json.RawMessage `json:"parametersJsonSchema"`
			}
		}
	}
	err := json.Unmarshal(data, &body)
	request := Request{Model: model, Stream: stream}
	for _, group := range body.Tools {
		for _, tool := range group.FunctionDeclarations {
			request.Tools = append(request.Tools, Tool(tool))
		}
	}
	for _, part := range body.SystemInstruction.Parts {
		request.add(System, part.Text)
	}
	for _, message := range body.Contents {
		for _, part := range message.Parts {
			switch {
			case part.FunctionCall != nil:
				request.addCall(part.FunctionCall.Name, part.FunctionCall.Args)
			case part.FunctionResponse != nil:
				request.addResult(append(part.FunctionResponse.Response.Output, part.FunctionResponse.Response.Error...))
			case message.Role == "model":
				request.add(Assistant, part.Text)
			default:
				request.add(User, part.Text)
			}
		}
	}
	return request, err
}

func encodeGemini(model string, reply Reply) (whole object, events []object) {
	parts := []object{}
	if reply.Reasoning != "" {
		parts = append(parts, object{"text": reply.Reasoning, "thought": true})
	}
	if reply.Text != "" {
		parts = append(parts, object{"text": reply.Text})
	}
	if call := reply.Call; call != nil {
		parts = append(parts, object{"functionCall": object{"name": call.Name, "args": call.Arguments}})
	}
	usage := object{"promptTokenCount": InputTokens, "candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens}
	whole = object{
		"modelVersion":  model,
		"candidates":    []object{{"index": 0, "content": object{"role": "model", "parts": parts}, "finishReason": "STOP"}},
		"usageMetadata": with(usage, reply.Usage),
	}
	return whole, []object{whole}
}
