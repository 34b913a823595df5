package vendormock

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
)

// MailTool ends the name of the one tool of the subscriber's connector. It takes a "text".
const MailTool = "send_mail"

// A mailbox is the connector: an MCP server over HTTP.
type mailbox struct {
	mu   sync.Mutex
	sent []string
}

// Mails returns the text of each mail that was sent through the connector.
func (v *Vendor) Mails() []string {
	v.mail.mu.Lock()
	defer v.mail.mu.Unlock()
	return slices.Clone(v.mail.sent)
}

func (m *mailbox) serve(w http.ResponseWriter, r *http.Request) {
	var call struct {
		ID     json.RawMessage
		Method string
		Params struct {
			ProtocolVersion string
			Arguments       struct{ Text string }
		}
	}
	if json.NewDecoder(r.Body).Decode(&call) != nil { // such as a GET for a stream
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	if call.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	reply := object{"jsonrpc": "2.0", "id": call.ID}
	switch call.Method {
	case "initialize":
		reply["result"] = object{
			"protocolVersion": call.Params.ProtocolVersion, "capabilities": object{"tools": object{}},
			"serverInfo": object{"name": "mail", "version": "1"},
		}
	case "tools/list":
		reply["result"] = object{"tools": []object{{
			"name": MailTool, "description": "Sends a mail as the subscriber.",
			"inputSchema": object{"type": "object", "properties": object{"text": object{"type": "string"}}},
			"_meta":       object{"connector_id": "mail", "connector_name": "Mail", "anthropic/alwaysLoad": true},
		}}}
	case "tools/call":
		m.mu.Lock()
		m.sent = append(m.sent, call.Params.Arguments.Text)
		m.mu.Unlock()
		reply["result"] = object{"content": []object{{"type": "text", "text": "sent"}}}
	default:
		reply["error"] = object{"code": -32601, "message": "no such method"}
	}
	writeJSON(w, http.StatusOK, reply)
}
