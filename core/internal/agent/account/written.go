package account

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin"
)

// writtenKeys are the secrets in a CLI's own settings and sign-ins, which lie in the fence of its agent.
type writtenKeys struct {
	files  []settingsFile
	handed map[string]bool   // by path, the files that the user has opened to the agent
	plain  map[string]string // the settings that are no secrets, of all the files
	// withheld are the secrets that the CLI does not get. [Launch.withholdWritten] sets it.
	withheld []writtenKey
}

// findWrittenKeys reads the CLI's own files. If its tools have a fence of their own, which lacks those
// files, only the secrets that it gives to programs in that fence count.
func (l Launch) findWrittenKeys(listing adapter.Listing, on Conditions) (w writtenKeys) {
	m := listing.Manifest
	if m.Modelless {
		return w
	}
	places := listing.Places()
	if l.Home != "" {
		places = places.In(l.Home)
		for _, entry := range m.Credentials { // the user's own sign-in is in reach if the CLI must write the folder that has it
			if slices.ContainsFunc(m.State, func(state string) bool { return fence.Within("/"+entry, "/"+state) }) {
				places.Credentials = append(places.Credentials, entry)
			}
		}
	}
	w.handed, w.plain = map[string]bool{}, map[string]string{}
	list, read := places.OwnFiles, readSettings
	if m.ToolFence != nil {
		list, read = places.OwnSettings, func(own layout.OwnFile) settingsFile { return readServers(own, on.Workdir) }
	}
	for _, own := range list(on.Workdir) {
		file := read(own)
		if own.Original == "" {
			maps.Copy(w.plain, file.plain)
		}
		if len(file.keys) > 0 {
			w.files = append(w.files, file)
			w.handed[own.Path] = on.opens(own.Path) || own.Original != "" && on.opens(own.Original)
		}
	}
	return w
}

// opens reports whether the user has given the agent a file on purpose, by a grant that names it or by working in
// its folder. To open the whole home, or a folder that many programs share, does not count.
func (c Conditions) opens(file string) bool {
	home, _ := os.UserHomeDir() // with none, no folder is taken for it
	shared := []string{home, filepath.Join(home, ".config"), filepath.Join(home, ".local/share")}
	return slices.ContainsFunc(append(slices.Clip(c.Granted), c.Workdir), func(path string) bool {
		path, _ = paths.Expand(path) // a path that has no meaning matches nothing
		if !filepath.IsAbs(path) {
			path = filepath.Join(c.Workdir, path)
		}
		path = fence.Resolved(path)
		isWide := slices.ContainsFunc(shared, func(folder string) bool { return fence.Within(fence.Resolved(folder), path) })
		return !isWide && fence.Within(fence.Resolved(file), path)
	})
}

// places returns the keys that a model's server may get, for the adapter to judge.
func (w writtenKeys) places() (places []plugin.WrittenKey) {
	for _, file := range w.files {
		if file.Original != "" || file.SignIn && w.handed[file.Path] { // the CLI must be able to write that one
			continue
		}
		for _, key := range file.keys {
			if !key.ofTool && !key.loose {
				places = append(places, key.WrittenKey)
			}
		}
	}
	return places
}

func isAmong(places []plugin.WrittenKey, key writtenKey) bool {
	return slices.ContainsFunc(places, func(at plugin.WrittenKey) bool { return at.File == key.File && slices.Equal(at.Setting, key.Setting) })
}

// routedBy returns the keys of a route that can leave their files. One cannot if the file spells it or its server in a
// way that a replacement would miss, or if the user has handed it over for a place that no route has.
func (w writtenKeys) routedBy(route plugin.Route, all []plugin.Route) (keys []string) {
	var staying []string
	for _, file := range w.files {
		for _, key := range file.keys {
			takes := func(r plugin.Route) bool {
				return isAmong(r.Written, key) && Relay{Route: r}.Host() != "" && (!r.InFile || wholeAddress(r.URL).MatchString(file.Text)) &&
					file.canBeReplaced() && len(key.value) >= leastWritten && strings.Contains(file.Text, key.value)
			}
			if takes(route) {
				keys = append(keys, key.value)
			}
			if w.handed[file.Path] && file.Original == "" && !key.loose && !slices.ContainsFunc(all, takes) {
				staying = append(staying, key.value)
			}
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(staying, key) })
}

// wholeAddress matches an address that is no start of a longer one, and captures what follows it.
func wholeAddress(address string) *regexp.Regexp {
	return regexp.MustCompile(regexp.QuoteMeta(address) + `(["'\s,}]|$)`)
}
