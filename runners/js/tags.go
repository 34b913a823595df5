package main

import (
	"bytes"
	"encoding/json"
	"fmt"

	"hmz.local/sdk/plugin/runner"
)

// untagged rewrites each object that has the key "$hmz", so that hmz takes it as plain data.
func untagged(value json.RawMessage) json.RawMessage {
	if !bytes.Contains(value, []byte(`"$hmz"`)) {
		return value
	}
	rewritten, hasTag := rewriteItems(value, untagged)
	if hasTag {
		return fmt.Appendf(nil, `{"$hmz":"dict","fields":%s}`, rewritten)
	}
	return rewritten
}

// plain rewrites the tagged dicts and bytes in a result as the objects and strings that they stand for.
func plain(value json.RawMessage) json.RawMessage {
	var tagged struct {
		Tag    any `json:"$hmz"`
		Fields json.RawMessage
		Base64 []byte
	}
	if !bytes.Contains(value, []byte(`"$hmz"`)) {
		return value
	}
	_ = json.Unmarshal(value, &tagged) // a list or a string has no tag
	switch tagged.Tag {
	case "bytes":
		return runner.Encode(string(tagged.Base64))
	case "dict":
		value = tagged.Fields
	}
	rewritten, _ := rewriteItems(value, plain)
	return rewritten
}

// rewriteItems rewrites the items of a list or an object, in their order. It also says whether one has the key "$hmz".
// The value must be valid JSON.
func rewriteItems(value json.RawMessage, rewrite func(json.RawMessage) json.RawMessage) (_ json.RawMessage, hasTag bool) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	opening, _ := decoder.Token()
	if _, hasItems := opening.(json.Delim); !hasItems {
		return value, false
	}
	var parts [][]byte
	for decoder.More() {
		var part []byte
		if opening == json.Delim('{') {
			key, _ := decoder.Token()
			hasTag = hasTag || key == "$hmz"
			part = append(runner.Encode(key), ':')
		}
		var item json.RawMessage
		_ = decoder.Decode(&item)
		parts = append(parts, append(part, rewrite(item)...))
	}
	closing, _ := decoder.Token()
	return fmt.Appendf(nil, "%s%s%s", opening, bytes.Join(parts, []byte(",")), closing), hasTag
}
