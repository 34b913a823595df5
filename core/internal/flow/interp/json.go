package interp

import (
	"encoding/json"
	"errors"
	"maps"

	starjson "go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
)

// jsonModule is Starlark's json, with a decode that is safe on an agent's text.
func jsonModule() *starlarkstruct.Module {
	members := maps.Clone(starjson.Module.Members)
	members["decode"] = builtin("json.decode", decodeJSON)
	return &starlarkstruct.Module{Name: "json", Members: members}
}

// decodeJSON lets Go's parser see the text first: it bounds the nesting, while
// Starlark's recurses until the process dies.
func decodeJSON(c call) (starlark.Value, error) {
	var text string
	var fallback starlark.Value
	if err := c.unpack("x", &text, "default?", &fallback); err != nil {
		return nil, err
	}
	var raw json.RawMessage
	err := json.Unmarshal([]byte(text), &raw)
	switch {
	case err == nil:
		return fromJSON(c.thread, raw)
	case fallback != nil:
		return fallback, nil
	}
	return nil, c.errorf("%w", err)
}

// fromJSON decodes valid JSON. No JSON at all is None.
func fromJSON(thread *starlark.Thread, raw json.RawMessage) (starlark.Value, error) {
	if len(raw) == 0 {
		return starlark.None, nil
	}
	return starlark.Call(thread, starjson.Module.Members["decode"], starlark.Tuple{starlark.String(raw)}, nil)
}

func toJSON(thread *starlark.Thread, v starlark.Value) (json.RawMessage, error) {
	text, err := starlark.Call(thread, starjson.Module.Members["encode"], starlark.Tuple{v}, nil)
	if err != nil {
		return nil, err
	}
	raw := json.RawMessage(plain(text))
	if !json.Valid(raw) {
		return nil, errors.New("the value has no JSON form")
	}
	return raw, nil
}

// toJSONOrString encodes a flow's result. One that has no JSON form becomes its
// string, since that is no reason to call finished work a failure.
func toJSONOrString(thread *starlark.Thread, v starlark.Value) json.RawMessage {
	raw, err := toJSON(thread, v)
	if err != nil {
		raw, _ = json.Marshal(plain(v)) // a string always encodes
	}
	return raw
}

// fromGo converts what encoding/json can encode.
func fromGo(thread *starlark.Thread, v any) (starlark.Value, error) {
	raw, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return fromJSON(thread, raw)
}
