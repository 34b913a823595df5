package secret

import (
	"slices"
	"strings"
)

// NamesSecretParam reports whether a flow's param has the name of a secret. Params often name
// keys of data, such as sort_key, so those are ruled out. Any other key counts as a secret.
func NamesSecretParam(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(c rune) bool { return c == '_' || c == '-' })
	if len(words) < 2 || words[len(words)-1] != "key" {
		return NamesKey(name)
	}
	return !slices.Contains([]string{
		"sort", "order", "group", "partition", "primary", "foreign", "unique", "index", "join", "merge", "lookup", "dedup",
		"cache", "row", "column", "field", "json", "yaml", "map", "dict", "config", "label", "metric", "score", "result",
		"id", "name", "issue", "ticket", "project", "object", "routing", "shard", "public",
	}, words[len(words)-2])
}

// ParamHolds reports whether a param with this value is a secret.
func ParamHolds(name, value string) bool {
	return NamesSecretParam(name) && Holds(name, value) || LooksLikeKey(value)
}
