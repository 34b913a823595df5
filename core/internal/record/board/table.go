package board

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// A table has no more columns than this, and no longer cells.
const (
	maxColumns = 12
	maxCell    = 400
)

// Table returns a run's value as a table, if it has that shape: a list of objects, with a row for each; an object of
// objects, whose keys are the first column; or any other object, with a row for each key. An object whose one key holds
// a table is that table. Each cell is one line of text that is safe to show, and may have been cut short.
func Table(value json.RawMessage) (columns []string, rows [][]string, ok bool) {
	if !json.Valid(value) {
		return nil, nil, false
	}
	var list []json.RawMessage
	if json.Unmarshal(value, &list) == nil {
		return tableOf(nil, list)
	}
	fields, isObject := fieldsOf(value)
	if !isObject || len(fields) == 0 {
		return nil, nil, false
	}
	var keys []string
	for _, f := range fields {
		keys = append(keys, f.key)
		list = append(list, f.value)
	}
	if columns, rows, ok = tableOf(keys, list); ok {
		return columns, rows, true
	}
	var inner []json.RawMessage
	if len(fields) == 1 && json.Unmarshal(fields[0].value, &inner) == nil {
		if columns, rows, ok = tableOf(nil, inner); ok {
			return columns, rows, true
		}
	}
	for _, f := range fields {
		rows = append(rows, []string{shorten(f.key, maxCell), cellOf(f.value)})
	}
	return []string{"name", "value"}, rows, true
}

// places moves the columns that name a row to the front, and a note to the back, since a flow's keys come sorted.
var places = map[string]int{"item": -2, "name": -2, "title": -2, "result": -1, "state": -1, "status": -1, "note": 1, "notes": 1}

// tableOf makes a row of each object. Unless names is nil, it is the first column.
func tableOf(names []string, objects []json.RawMessage) (columns []string, rows [][]string, ok bool) {
	var keys []string
	for _, object := range objects {
		fields, isObject := fieldsOf(object)
		if !isObject {
			return nil, nil, false
		}
		row := make([]string, maxColumns)
		for _, f := range fields {
			if !slices.Contains(keys, f.key) {
				keys = append(keys, f.key)
			}
			if len(keys) > maxColumns {
				return nil, nil, false
			}
			row[slices.Index(keys, f.key)] = cellOf(f.value)
		}
		rows = append(rows, row)
	}
	if len(keys) == 0 {
		return nil, nil, false
	}
	if names != nil {
		columns = []string{""}
	}
	ordered := slices.SortedStableFunc(slices.Values(keys), func(a, b string) int { return places[a] - places[b] })
	for _, key := range ordered {
		columns = append(columns, shorten(key, maxTitle))
	}
	for i := range rows {
		cells := rows[i]
		rows[i] = nil
		for _, key := range ordered {
			rows[i] = append(rows[i], cells[slices.Index(keys, key)])
		}
		if names != nil {
			rows[i] = slices.Insert(rows[i], 0, shorten(names[i], maxCell))
		}
	}
	return columns, rows, true
}

type field struct {
	key   string
	value json.RawMessage
}

// fieldsOf returns the fields of an object in their order. value is valid JSON.
func fieldsOf(value json.RawMessage) (fields []field, isObject bool) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return nil, false
	}
	for decoder.More() {
		var f field
		key, _ := decoder.Token()
		f.key, _ = key.(string)
		if decoder.Decode(&f.value) != nil {
			return nil, false
		}
		fields = append(fields, f)
	}
	return fields, true
}

// cellOf shows a string without its quotes, null as nothing, a list of strings with commas, and anything else as JSON.
func cellOf(value json.RawMessage) string {
	var text string
	var texts []string
	var compact bytes.Buffer
	switch {
	case json.Unmarshal(value, &text) == nil:
	case json.Unmarshal(value, &texts) == nil:
		text = strings.Join(texts, ", ")
	case json.Compact(&compact, value) == nil:
		text = compact.String()
	}
	return shorten(text, maxCell)
}
