// Package mcpserve offers one tool over MCP's streamable HTTP. The official SDK
// would become a dependency of every adapter.
package mcpserve

import (
	"context"
	"encoding/json"
	"net/http"
)

// A Tool is an [http.Handler] with no state between requests.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage // of an object
	Call              func(ctx context.Context, arguments json.RawMessage) (string, error)
}

type object = map[string]any

func (t Tool) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	var request struct {
		ID     json.RawMessage
		Method string
		Params struct{ Arguments json.RawMessage }
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if request.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	reply := object{"jsonrpc": "2.0", "id": request.ID}
	switch request.Method {
	case "initialize":
		reply["result"] = object{
			"protocolVersion": "2025-06-18", "capabilities": object{"tools": object{}},
			"serverInfo": object{"name": t.Name, "version": "1"},
		}
	case "ping":
		reply["result"] = object{}
	case "tools/list":
		reply["result"] = object{"tools": []object{{"name": t.Name, "description": t.Description, "inputSchema": t.Schema}}}
	case "tools/call":
		text, err := t.Call(r.Context(), request.Params.Arguments)
		if err != nil {
			text = err.Error()
		}
		reply["result"] = object{"content": []object{{"type": "text", "text": text}}, "isError": err != nil}
	default:
		reply["error"] = object{"code": -32601, "message": "no such method"}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(reply) // the client may have gone
}
