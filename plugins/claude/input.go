package main

import "encoding/json"

type object = map[string]any

type permission struct {
	Behavior string `json:"behavior"`
	Input    any    `json:"updatedInput,omitempty"`
	Message  string `json:"message,omitempty"`
}

const initializeID = "initialize"

// userLine is a prompt or a steer. claude reports its progress under id.
func userLine(id, text string) object {
	return object{"type": "user", "uuid": id, "message": object{"role": "user", "content": text}}
}

// initializeLine leaves out "$schema": claude drops a schema that names a draft
// that it does not know, such as 2020-12.
func initializeLine(schema json.RawMessage, hooks object) object {
	var keywords map[string]json.RawMessage
	if json.Unmarshal(schema, &keywords) == nil && keywords["$schema"] != nil {
		delete(keywords, "$schema")
		schema, _ = json.Marshal(keywords) // they were JSON a moment ago
	}
	request := object{"subtype": "initialize", "hooks": hooks}
	if len(schema) > 0 {
		request["jsonSchema"] = schema
	}
	return requestLine(initializeID, request)
}

// interruptLine also cancels queued steers, which would otherwise run next.
func interruptLine(id string) object {
	return requestLine(id, object{"subtype": "interrupt", "cancel_queued": true})
}

func requestLine(id string, request object) object {
	return object{"type": "control_request", "request_id": id, "request": request}
}

func replyLine(id string, reply any) object {
	return object{"type": "control_response", "response": object{"subtype": "success", "request_id": id, "response": reply}}
}

func errorLine(id, why string) object {
	return object{"type": "control_response", "response": controlResponse{Subtype: "error", RequestID: id, Error: why}}
}
