package testmodel

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
)

// Failed writes are ignored here: they mean that the client has left.

func writeJSON(w http.ResponseWriter, status int, document any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(marshal(document))
}

func writeStream(w http.ResponseWriter, events []object, trailer string) {
	var frames bytes.Buffer
	for _, event := range events {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(&frames, "event: %s\n", name)
		}
		fmt.Fprintf(&frames, "data: %s\n\n", marshal(event))
	}
	frames.WriteString(trailer)
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = frames.WriteTo(w)
}

var errorTypes = map[int]string{
	400: "invalid_request_error",
	401: "authentication_error",
	403: "permission_error",
	404: "not_found_error",
	429: "rate_limit_error",
	529: "overloaded_error",
}

// writeError sends a body that the clients of every dialect can read.
func writeError(w http.ResponseWriter, reply Reply) {
	if reply.Body != "" {
		w.WriteHeader(reply.Status)
		_, _ = w.Write([]byte(reply.Body))
		return
	}
	writeJSON(w, reply.Status, object{"type": "error", "error": object{
		"type":    cmp.Or(errorTypes[reply.Status], "api_error"),
		"message": cmp.Or(reply.Text, "scripted failure"),
	}})
}

// marshal panics on a script's mistake, such as Arguments that are not JSON.
func marshal(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("testmodel: the reply is not JSON: %v", err))
	}
	return data
}

// newID is unique across servers, since a conversation may move between them.
func newID(prefix string) string { return prefix + rand.Text() }

// with returns a copy of base that has the fields of changes.
func with(base, changes object) object {
	changed := maps.Clone(base)
	maps.Copy(changed, changes)
	return changed
}
