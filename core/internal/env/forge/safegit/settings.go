package safegit

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// remoteName is the scratch repository's only remote.
const remoteName = "forge"

// fixedSettings keep git from trusting any file in the borrowed folder but the objects, and from tidying up there.
var fixedSettings = []string{
	"core.hooksPath", "/dev/null", "core.fsmonitor", "false", "core.attributesFile", "/dev/null",
	"core.commitGraph", "false", "core.multiPackIndex", "false", "pack.useBitmaps", "false",
	"core.alternateRefsCommand", "true", // else git would run in each repository that objects/info/alternates names
	"gc.auto", "0", "maintenance.auto", "false", "fetch.recurseSubmodules", "false",
	"http.followRedirects", "false", "http.lowSpeedLimit", "1", "http.lowSpeedTime", "120",
	"lfs.locksverify", "false",
}

// userSettings matches the user's settings that say how to reach a server: ssh, a proxy, certificates and headers.
const userSettings = `^(core\.sshcommand|ssh\.variant|http\.(.*\.)?(ssl[a-z]*|proxy[a-z]*|pinnedpubkey|extraheader|version|postbuffer|curloptresolve))$`

func (r *Repo) chooseSettings(ctx context.Context) ([]string, error) {
	// The real repository is named so that the user's includeIf rules apply. Its own settings are passed over.
	listed, err := r.ask(ctx, "config", "-z", "--show-scope", "--get-regexp", userSettings)
	if err != nil && statusOf(err) != 1 {
		return nil, fmt.Errorf("cannot read git's settings: %w", err)
	}
	var settings []string
	for pair := range slices.Chunk(strings.Split(listed, "\x00"), 2) {
		if len(pair) < 2 || pair[0] != "global" && pair[0] != "system" {
			continue
		}
		key, value, hasValue := strings.Cut(pair[1], "\n")
		if !hasValue {
			value = "true"
		}
		if !strings.HasPrefix(strings.ToLower(value), "authorization:") {
			settings = append(settings, key, value)
		}
	}
	settings = append(settings, fixedSettings...)
	settings = append(settings, "remote."+remoteName+".url", r.remote.URL)
	if r.isPartialClone() {
		settings = append(settings, "remote."+remoteName+".promisor", "true")
	}
	if r.remote.Token != "" && strings.HasPrefix(r.remote.URL, "http") {
		credentials := base64.StdEncoding.EncodeToString([]byte(r.remote.User + ":" + r.remote.Token))
		settings = append(settings, "http."+r.remote.URL+".extraHeader", "Authorization: Basic "+credentials)
	}
	return settings, nil
}

func (r *Repo) isPartialClone() bool {
	packs, _ := os.ReadDir(filepath.Join(r.commonDir, "objects", "pack")) // a new repository has none
	return slices.ContainsFunc(packs, func(pack os.DirEntry) bool { return strings.HasSuffix(pack.Name(), ".promisor") })
}

// keptVariables begin the names of those of git's variables that say where its settings are, or how to reach a
// server. The others could send it to another repository, or have it log the token.
var keptVariables = []string{"GIT_SSH", "GIT_SSL_", "GIT_PROXY_SSL_", "GIT_HTTP_", "GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"}

func trustedEnviron(path []string) []string {
	environ := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		isKept := slices.ContainsFunc(keptVariables, func(start string) bool { return strings.HasPrefix(entry, start) })
		return strings.HasPrefix(entry, "GIT_") && !isKept
	})
	return append(environ, "PATH="+strings.Join(path, ":"), "LC_ALL=C",
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never")
}
