package account

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// withholdWritten settles each secret in the CLI's own files that no relay keeps. It stays if the user has handed it
// over, and is left out if the turn can do without it. Any other refuses the launch. spare is the adapter's answer.
func (l *Launch) withholdWritten(listing adapter.Listing, spare []plugin.WrittenKey) {
	isForModel := func(file settingsFile, key writtenKey) bool {
		return l.mayPayWith(listing.Manifest, file, key) && !isAmong(spare, key)
	}
	given := map[string]bool{} // by value, since to leave a secret out of one place is of no use while another shows it
	for _, file := range l.written.files {
		if l.direct && file.SignIn && slices.ContainsFunc(file.keys, func(key writtenKey) bool { return isForModel(file, key) }) {
			l.written.handed[file.Path] = true // the CLI must be able to renew it
		}
		for _, key := range file.keys {
			given[key.value] = given[key.value] || l.written.handed[file.Path] || l.direct && isForModel(file, key)
			if len(key.value) >= leastWritten {
				l.Secrets = append(slices.Clip(l.Secrets), key.value)
			}
		}
	}
	var faults []error
	for _, file := range l.written.files {
		keys := slices.DeleteFunc(slices.Clone(file.keys), func(key writtenKey) bool { return given[key.value] || l.relays(key) })
		needed := slices.DeleteFunc(slices.Clone(keys), func(key writtenKey) bool { return !isForModel(file, key) })
		l.written.withheld = append(l.written.withheld, keys...)
		say := wording{cli: listing.Name, account: l.Name, home: l.Home, file: file}
		switch {
		case len(keys) == 0:
		case !fence.Probe().Namespaces:
			faults = append(faults, say.refusal(keys, len(needed) > 0, "Without user namespaces hmz cannot show the CLI a copy that lacks it (see `hmz doctor`)"))
		case len(needed) > 0:
			faults = append(faults, say.refusal(needed, true, "The turn may need it, and hmz's gateway cannot stand in for it"))
		case !file.canLose(keys):
			faults = append(faults, say.refusal(keys, false, "hmz cannot make a copy of that file which lacks it"))
		case file.Original == "":
			l.Notes = append(slices.Clip(l.Notes), say.notice(keys))
		}
	}
	l.Exposure = errors.Join(faults...)
}

// relays reports whether a relay keeps the key for the setting that it is in.
func (l Launch) relays(key writtenKey) bool {
	return slices.ContainsFunc(l.Relays, func(r Relay) bool { return isAmong(r.Written, key) && slices.Contains(r.written, key.value) })
}

// mayPayWith reports whether the CLI could send a key to its model's server, as far as can be told without its adapter.
func (l Launch) mayPayWith(m plugin.Manifest, file settingsFile, key writtenKey) bool {
	if l.Upstream != nil || key.ofTool || file.Original != "" || key.loose && !file.SignIn {
		return false
	}
	name := key.variable()
	if name == "" {
		return true
	}
	isNamed := slices.ContainsFunc(slices.Collect(maps.Values(l.written.plain)), func(text string) bool { return strings.Contains(text, name) })
	isExported := settings.Environ(l.Vars)[name] != "" // that outranks the file
	return !isExported && (isNamed || slices.Contains(m.Hush().Hushed, name))
}

func (f *settingsFile) canBeReplaced() bool { return !f.NoCopy && (!f.isBinary() || f.Original != "") }

// canLose reports whether a copy of the file can do without some keys. It reads that copy, since the file may spell a key with escapes.
func (f *settingsFile) canLose(keys []writtenKey) bool {
	copied := f.OwnFile
	copied.Text = conceal(f.Text, keys, nil)
	return f.canBeReplaced() && !slices.ContainsFunc(readSettings(copied).keys, func(left writtenKey) bool {
		return slices.ContainsFunc(keys, func(key writtenKey) bool { return key.value == left.value })
	})
}

// A wording tells the user about the secrets in one file.
type wording struct {
	cli, account string
	home         string // the account's own, or ""
	file         settingsFile
}

func (w wording) notice(keys []writtenKey) string {
	loss := "What signs in with it, such as another provider, will not work"
	if !slices.ContainsFunc(keys, func(key writtenKey) bool { return !key.ofTool }) {
		loss = "That MCP server or tool will not be signed in"
	}
	return fmt.Sprintf("%s does not get the secret in %s, since its agent could read it. %s. To %s", w.cli, w.place(keys), loss, w.handOver())
}

// refusal returns the error for keys that the agent could read. forModel says that the model's server may need them.
func (w wording) refusal(keys []writtenKey, forModel bool, why string) error {
	step := "Take it out of that file, and give an MCP server to hmz instead, under `mcp` in its settings."
	direct := w.cli + "@" + Local
	if w.account != "" {
		direct = fmt.Sprintf("`hmz account update %s@%s --direct`", w.cli, w.account)
	}
	switch {
	case w.file.Original != "":
		step = "Delete that backup, or move it to another folder."
	case forModel && w.file.SignIn && w.home != "" && !fence.Within(w.file.Path, w.home):
		step = fmt.Sprintf("That is your own sign-in, which an account does not hide; sign %s out. To let this CLI's agent read it, use %s.", w.cli, direct)
	case forModel:
		step = fmt.Sprintf("Use an API key that is stored as an account (`hmz account add %s@NAME`)", w.cli)
		if !fence.Probe().Namespaces {
			step += ", and take it out of that file"
		}
		step += ". To let this CLI's agent read it, use " + direct + "."
	}
	return failure.New(failure.Sandboxed, "%s's agent could read the secret in %s. %s. %s To %s", w.cli, w.place(keys), why, step, w.handOver())
}

// place names the file and the settings.
func (w wording) place(keys []writtenKey) string {
	if w.file.isBinary() {
		return w.path()
	}
	var names []string
	for _, key := range keys {
		names = append(names, strings.Join(key.Setting, "."))
	}
	return fmt.Sprintf("%s (%s)", w.path(), strings.Join(slices.Compact(names), ", "))
}

func (w wording) handOver() string {
	return fmt.Sprintf("let every agent and command read that file, put this in %s: fence: {read: [%q]}", settings.Path(), w.path())
}

func (w wording) path() string {
	home, _ := os.UserHomeDir() // with none, Rel fails
	if rest, err := filepath.Rel(home, w.file.Path); err == nil && filepath.IsLocal(rest) {
		return "~/" + rest
	}
	return w.file.Path
}
