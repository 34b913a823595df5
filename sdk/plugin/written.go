package plugin

import (
	"path/filepath"
	"slices"
	"strings"
)

// A WrittenKey is the place of a key that the user has written out in one of the CLI's own files of settings. The host
// finds these. If a [Route] names one, the fence shows the CLI a copy of that file with a token in the key's place.
type WrittenKey struct {
	File    string   `json:"file"`
	Setting []string `json:"setting"` // the names of the tables on the way, and then the key's own
	// Beside has the texts in the key's table, and in the table around that, which are no secrets.
	Beside map[string]string `json:"beside,omitempty"`
}

// Is reports whether the key's setting is pattern, such as "providers.*.api_key".
func (w WrittenKey) Is(pattern string) bool {
	return slices.EqualFunc(strings.Split(pattern, "."), w.Setting, func(wanted, name string) bool { return wanted == "*" || wanted == name })
}

// In reports whether the key is in a file of this name.
func (w WrittenKey) In(name string) bool { return filepath.Base(w.File) == name }

// WrittenWhere returns the written keys that chosen accepts.
func (s Survey) WrittenWhere(chosen func(WrittenKey) bool) []WrittenKey {
	return slices.DeleteFunc(slices.Clone(s.Written), func(key WrittenKey) bool { return !chosen(key) })
}

// RouteWritten returns the routes of the written keys that chosen accepts, and that have their server's base beside them in the
// setting named base. The copy of the file has the gateway's address there, so the adapter need do no more.
func (s Survey) RouteWritten(base string, chosen func(WrittenKey) bool) (routes []Route) {
	for _, key := range s.Written {
		address := key.Beside[base]
		if address == "" || !chosen(key) {
			continue
		}
		i := slices.IndexFunc(routes, func(r Route) bool { return r.URL == address })
		if i < 0 {
			i = len(routes)
			routes = append(routes, Route{Name: strings.Join(key.Setting, "."), URL: address, InFile: true})
		}
		routes[i].Written = append(routes[i].Written, key)
	}
	return routes
}
