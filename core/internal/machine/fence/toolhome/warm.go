package toolhome

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/machine/fence/safefile"
)

// maxCopy bounds a file that is copied rather than linked.
const maxCopy = 64 << 20

// A warmer fills a private home from the user's own. What the tool never changes is
// linked, and stays read-only. What it does change is copied.
type warmer struct {
	mover
	from string
	to   *os.Root // nil if the home has been filled already
}

func draftName() string { return fmt.Sprint(".draft-", rand.Uint64()) }

func glob(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // it fails only on a bad pattern
	return names
}

func (w *warmer) link(patterns ...string) { w.each(patterns, w.linkFile) }
func (w *warmer) copy(patterns ...string) { w.each(patterns, w.copyFile) }

func (w *warmer) each(patterns []string, do func(name string)) {
	if w.to == nil {
		return
	}
	for _, pattern := range patterns {
		for _, name := range glob(w.from, pattern) {
			do(name)
		}
	}
}

// linkFile and copyFile ignore errors, since the tool fetches again whatever is missing.

func (w *warmer) linkFile(name string) {
	target := filepath.Join(w.from, name)
	for _, standIn := range w.StandIns {
		if standIn.Path == target {
			target = standIn.Copy
		}
	}
	if err := w.to.Symlink(target, name); err != nil {
		_ = w.to.MkdirAll(path.Dir(name), 0o700)
		_ = w.to.Symlink(target, name)
	}
}

func (w *warmer) copyFile(name string) {
	source := filepath.Join(w.from, name)
	if !w.Readable(source) {
		return
	}
	content := safefile.Whole(source, 0, maxCopy)
	if content == nil {
		return
	}
	_ = w.to.MkdirAll(path.Dir(name), 0o700)
	file, err := w.to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	if _, err := file.Write(content); err != nil {
		_ = w.to.Remove(name)
	}
}

// linkInstallsInCache links the things in ~/.cache that their tools would not fetch again by themselves.
func linkInstallsInCache(w *warmer) {
	w.link("ms-playwright/[^._]*", "ms-playwright-go/*", "Cypress/*", "pypoetry/virtualenvs/*", "huggingface/hub/*--*", "node-gyp/*")
}

func linkUVTools(w *warmer) { w.link("[^.]*") }

// copyPreCommitIndex copies only the index, which names each hook's environment by its absolute path.
func copyPreCommitIndex(w *warmer) { w.copy("db.db") }

func linkPackageManagers(w *warmer) {
	w.link("v1/*/*")
	w.copy("lastKnownGood.json")
}

func linkCrates(w *warmer) {
	w.link("bin/*", "registry/cache/*/*", "registry/src/*/*", "git/db/*", "git/checkouts/*/*")
	w.link("registry/index/*/.cache/[12]/*", "registry/index/*/.cache/*/*/*")
	w.copy("registry/index/*/config.json")
	// Link cargo's settings, unless they are in a .cargo above the workdir. cargo reads that by itself,
	// and would get each list in it twice.
	above, name := filepath.Split(w.from)
	if name != ".cargo" || !strings.HasPrefix(w.vars["PWD"]+"/", above) {
		w.link("config", "config.toml")
	}
}

// mavenRepository is Maven's property for its folder of artifacts. No variable names that.
const mavenRepository = "maven.repo.local"

func tellMaven(vars Vars, dir string) {
	vars["MAVEN_OPTS"] = strings.TrimSpace(vars["MAVEN_OPTS"] + " -D" + mavenRepository + "=" + dir)
}

// linkArtifacts links Maven's artifacts, but copies those that `mvn install` made, since it would replace them.
func linkArtifacts(w *warmer) {
	if w.to == nil {
		return
	}
	_ = fs.WalkDir(os.DirFS(w.from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // Maven fetches what cannot be read
		}
		switch path.Ext(name) {
		case ".repositories", ".lastUpdated", ".sha1", ".md5", ".lock": // Maven's notes, which it writes again
		case ".xml", ".properties":
			w.copyFile(name)
		default:
			if exists(filepath.Join(w.from, name, "../../maven-metadata-local.xml")) {
				w.copyFile(name)
			} else {
				w.linkFile(name)
			}
		}
		return nil
	})
}

func linkGradle(w *warmer) {
	w.link("gradle.properties", "init.gradle*", "init.d/*", "jdks/*/*", "wrapper/dists/*/*/*.ok", "wrapper/dists/*/*/*/*")
	if caches := filepath.Join(w.from, "caches"); w.vars["GRADLE_RO_DEP_CACHE"] == "" && exists(filepath.Join(caches, "modules-2")) {
		w.vars["GRADLE_RO_DEP_CACHE"] = caches
	}
}

// linkMiseTrust links mise's list of trusted settings, and adds the workdir, since mise trusts by path and
// a copy has a new one. That is safe, because all that those settings run is in the fence.
func linkMiseTrust(w *warmer) {
	const trusted = "MISE_TRUSTED_CONFIG_PATHS"
	w.link("trusted-configs/*", "ignored-configs/*")
	w.vars[trusted] = strings.Trim(w.vars[trusted]+":"+w.vars["PWD"], ":")
}
