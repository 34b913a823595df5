package paths

import "strings"

// IsName reports whether a name that the user chose can be a file's, in one of
// hmz's stores: [A-Za-z0-9][A-Za-z0-9._-]*.
func IsName(name string) bool {
	odd := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-", r)
	}
	return name != "" && !strings.ContainsAny(name[:1], "._-") && !strings.ContainsFunc(name, odd)
}
