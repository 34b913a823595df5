package flowtest

import (
	"fmt"
	"maps"
	"slices"

	starjson "go.starlark.net/lib/json"
	"go.starlark.net/starlark"
)

// entries unpacks a dict whose keys are strings, in order.
type entries []entry

type entry struct {
	name  string
	value starlark.Value
}

func (e *entries) Unpack(v starlark.Value) error {
	dict, ok := v.(*starlark.Dict)
	if !ok {
		return fmt.Errorf("got %s, want dict", v.Type())
	}
	for key, value := range dict.Entries() {
		*e = append(*e, entry{plain(key), value})
	}
	return nil
}

func (e entries) has(name string) bool {
	return slices.ContainsFunc(e, func(entry entry) bool { return entry.name == name })
}

func (e entries) checkFiles() error {
	for _, file := range e {
		if _, ok := file.value.(starlark.String); !ok && file.value != starlark.None {
			return fmt.Errorf("the file %s is %s, want a string, or None to delete it", file.name, file.value.Type())
		}
	}
	return nil
}

// texts returns the values as a user would type them, less those that are None.
func (e entries) texts(thread *starlark.Thread) (texts map[string]string, err error) {
	texts = map[string]string{}
	for _, entry := range e {
		if entry.value == starlark.None {
			continue
		}
		if texts[entry.name], err = text(thread, entry.value); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.name, err)
		}
	}
	return texts, nil
}

// text returns a string as it is, and any other value as JSON.
func text(thread *starlark.Thread, value starlark.Value) (_ string, err error) {
	if _, ok := value.(starlark.String); !ok {
		if value, err = callJSON(thread, "encode", value); err != nil {
			return "", err
		}
	}
	return plain(value), nil
}

func callJSON(thread *starlark.Thread, function string, argument starlark.Value) (starlark.Value, error) {
	return starlark.Call(thread, starjson.Module.Members[function], starlark.Tuple{argument}, nil)
}

func plain(value starlark.Value) string {
	if text, ok := starlark.AsString(value); ok {
		return text
	}
	return value.String()
}

func stringList(texts []string) *starlark.List {
	items := make([]starlark.Value, len(texts))
	for i, text := range texts {
		items[i] = starlark.String(text)
	}
	return starlark.NewList(items)
}

func stringDict(texts map[string]string) *starlark.Dict {
	dict := starlark.NewDict(len(texts))
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		_ = dict.SetKey(starlark.String(key), starlark.String(texts[key])) // a new dict takes any string
	}
	return dict
}
