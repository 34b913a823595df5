package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A toolCase is an everyday use of a real tool, in ~/work. Each script is a shell's.
type toolCase struct {
	name     string
	archives []string
	programs []string
	vars     []string
	inCI     bool
	// warm runs first with no fence. It downloads herbdill, which the fenced script
	// must then find in the user's cache.
	warm   string
	fenced string
	// coldIfBare marks a tool whose cache starts empty on a machine without namespaces.
	coldIfBare bool
	// needsWarmth marks a warm script that writes by its own paths, and so cannot run in every fence.
	needsWarmth bool
}

const (
	nodeProject = `echo '{"dependencies": {"herbdill": "1.0.0"}}' >package.json; echo node_modules/ >.gitignore; `
	nodeUse     = `node -e 'require("herbdill"); require("herbmint")'`
	findBrowser = `browser=$(node -p 'require("playwright-core").chromium.executablePath()'); `
	pnpmUse     = `pnpm install && pnpm exec herbdill && pnpm add herbmint && pnpm dlx herbsage && ` + nodeUse + ` && test ! -e .pnpm-store`
)

var toolCases = []toolCase{
	{name: "uvx", programs: []string{"uvx"}, inCI: true, coldIfBare: true, warm: "uvx herbdill", fenced: "uvx herbdill && uvx herbmint"},
	{
		name: "uv tool", programs: []string{"uv"}, warm: "uv tool install herbdill",
		fenced: `uv tool install herbmint && "$(uv tool dir --bin)/herbmint" && uvx --offline herbdill`,
	},
	{
		name: "pip", coldIfBare: true, warm: "true",
		fenced: `pip install --user herbmint && python3 -c 'import herbmint' && pip cache dir`,
	},
	{
		name: "npm", programs: []string{"npm"}, coldIfBare: true, warm: nodeProject + "npm install",
		fenced: "npm ci && npm install herbmint && npx --yes herbsage && " + nodeUse,
	},
	{name: "pnpm", programs: []string{"pnpm"}, inCI: true, coldIfBare: true, warm: nodeProject + "pnpm install", fenced: pnpmUse},
	{
		name: "pnpm 11", programs: []string{"pnpm@11"}, vars: []string{"PATH=$TOOLS/pnpm@11/bin:$PATH"}, coldIfBare: true,
		warm: nodeProject + "pnpm install", fenced: pnpmUse,
	},
	{
		// As root, yarn would keep its cache in /usr/local/share, unless it takes root for a fake.
		name: "yarn", programs: []string{"yarn"}, vars: []string{"FAKEROOTKEY=1"}, coldIfBare: true, warm: nodeProject + "yarn install",
		fenced: "rm -rf node_modules && yarn install && yarn add herbmint && " + nodeUse,
	},
	{
		name: "bun", programs: []string{"bun"}, coldIfBare: true, warm: nodeProject + "bun install",
		fenced: "rm -rf node_modules && bun install && bun add herbmint && bun x herbsage && " + nodeUse,
	},
	{
		name: "corepack", programs: []string{"node"}, vars: []string{"PATH=$PATH:$TOOLS/node/bin", "COREPACK_NPM_REGISTRY=$REGISTRY/npm", "COREPACK_INTEGRITY_KEYS=0"},
		warm:   "corepack yarn@1.22.22 --version",
		fenced: "COREPACK_ENABLE_NETWORK=0 corepack yarn@1.22.22 --version && corepack install --global yarn@1.22.22",
	},
	{
		// The browser is a stand-in, at the path where the real Playwright looks for it.
		name: "playwright", programs: []string{"playwright-core"}, vars: []string{"NODE_PATH=$TOOLS/playwright-core/lib/node_modules"}, inCI: true,
		warm:   findBrowser + `mkdir -p "${browser%/*}" && printf '#!/bin/sh\n' >"$browser" && chmod +x "$browser"`,
		fenced: findBrowser + `"$browser"`,
	},
	{
		name: "pre-commit", archives: []string{"pre-commit"}, warm: ". ~/hooks.sh",
		fenced: "echo 'breakpoint()' >a.py && git add a.py && pre-commit run | grep forbidden",
	},
	{
		name: "go", archives: []string{"go"}, inCI: true, warm: "go mod tidy",
		fenced: "go list -deps . && go get example.test/herbmint && go mod verify",
	},
	{
		name: "cargo", archives: []string{"cargo"}, programs: []string{"cargo"}, warm: "cargo fetch",
		fenced: `cargo fetch --offline && echo 'herbmint = "1"' >>Cargo.toml && cargo fetch && cargo check --offline`,
	},
	{
		name: "maven", archives: []string{"maven"}, warm: "mvn --quiet --batch-mode compile",
		fenced: "mvn --quiet --batch-mode --offline compile && sed -i s/herbdill/herbmint/ pom.xml && mvn --quiet --batch-mode compile",
	},
	{
		name: "mise", archives: []string{"mise"}, programs: []string{"mise"},
		warm: ". ~/setup.sh", fenced: "PATH=${XDG_DATA_HOME:-~/.local/share}/mise/shims:$PATH && ladle && mise exec -- ladle && mise trust", needsWarmth: true,
	},
}

const toolFlow = `
def main(ctx):
    ran = ctx.workspace.exec('sh -ec "$SCRIPT" 2>&1', timeout = 170)
    return "passed" if ran.status == 0 else ran.stdout

flow(main)
`

// wantPasses runs a script as a flow's command, which must leave the user's own files alone.
func (w *workstation) wantPasses(script string) {
	w.t.Helper()
	w.Setenv("SCRIPT", script)
	flow := filepath.Join(w.Dir, "tool.star")
	w.Write("tool.star", toolFlow)
	before := w.homeFiles()
	ran := w.hmz("-f", flow)
	if ended := endingOf(w.t, ran); ended.Value != "passed" {
		w.t.Fatalf("%s\nended as %s %s:\n%v\n%s", script, ended.How, ended.Reason, ended.Value, noticesOf(ran))
	}
	w.wantSame(before, w.homeFiles())
}

func (c toolCase) start(t *testing.T, mode fenceMode) *workstation {
	w := newWorkstation(t, mode, c.programs...)
	w.export(c.vars...)
	w.unpack(c.archives...)
	w.shell("git init --quiet")
	w.show("~/hooks.sh", "~/tidy")
	return w
}

func forEachTool(t *testing.T, test func(*testing.T, toolCase, fenceMode)) {
	t.Parallel()
	for _, c := range toolCases {
		t.Run(c.name, func(t *testing.T) {
			if !c.inCI {
				skipUnlessAllProjects(t)
			}
			forEachUser(t, func(t *testing.T, mode fenceMode) { test(t, c, mode) })
		})
	}
}

func (c toolCase) wantWarm(w *workstation) {
	w.t.Helper()
	w.shell(c.warm)
	w.registry.Fetched()
	w.wantPasses(c.fenced)
	fetched := w.registry.Fetched()
	mayBeCold := c.coldIfBare && w.mode.noNamespaces()
	if slices.ContainsFunc(fetched, isDillPackage) && !mayBeCold {
		w.t.Errorf("the user's cache was not used: the tool fetched %q", fetched)
	}
}

// isDillPackage tells a download of herbdill from a look at its index.
func isDillPackage(path string) bool {
	isArchive := slices.Contains([]string{".tgz", ".whl", ".zip", ".jar"}, filepath.Ext(path)) || strings.Contains(path, "/crates/")
	return isArchive && strings.Contains(path, "herbdill")
}

func TestToolsFindTheirHomesWarm(t *testing.T) {
	forEachTool(t, func(t *testing.T, c toolCase, mode fenceMode) { c.wantWarm(c.start(t, mode)) })
}

func TestToolsWorkInANewHome(t *testing.T) {
	forEachTool(t, func(t *testing.T, c toolCase, mode fenceMode) {
		if !c.needsWarmth {
			c.start(t, mode).wantPasses(c.warm + "\n" + c.fenced)
		}
	})
}

func TestToolsFindHomesThatVariablesMove(t *testing.T) {
	skipUnlessAllProjects(t)
	forEachTool(t, func(t *testing.T, c toolCase, mode fenceMode) {
		w := c.start(t, mode)
		for name := range strings.FieldsSeq(`XDG_CACHE_HOME XDG_DATA_HOME XDG_STATE_HOME NPM_CONFIG_CACHE PNPM_HOME BUN_INSTALL
			PYTHONUSERBASE GOPATH GRADLE_USER_HOME COREPACK_HOME PLAYWRIGHT_BROWSERS_PATH PRE_COMMIT_HOME CARGO_HOME`) {
			w.export(fmt.Sprintf("%s=$HOME/moved/%[1]s", name))
		}
		w.shell("mkdir ~/moved && if [ -e ~/.cargo ]; then mv ~/.cargo $CARGO_HOME; fi && if [ -e ~/.gradle ]; then mv ~/.gradle $GRADLE_USER_HOME; fi")
		c.wantWarm(w)
	})
}

func TestAMissingCacheAppearsInPlace(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		script := `mkdir -p "$XDG_CACHE_HOME/tool" && if echo litter >~/litter; then exit 1; fi`
		if !mode.noNamespaces() {
			script += " && mkdir -p ~/.cache/tool ~/.local/state/tool && git config user.name"
		}
		newWorkstation(t, mode).wantPasses(script)
	})
}

// The user's daemon listens on the loopback, which an online fence shares.
func TestGradleKeepsToItsOwnDaemon(t *testing.T) {
	skipUnlessAllProjects(t)
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		w := newWorkstation(t, mode, "gradle")
		w.unpack("gradle")
		w.export("GRADLE_USER_HOME=$HOME/.gradle")
		defer w.shell("gradle --stop")
		users := strings.TrimSpace(w.shell("gradle --quiet taste"))
		w.registry.Fetched()
		w.Setenv("SCRIPT", fmt.Sprintf(`own=$(gradle --quiet taste -Pmore=herbmint) && test "$own" != %q && ! grep -rs . ~/.gradle/daemon/*/registry.bin.mark`, users))
		w.Write("tool.star", toolFlow)
		w.shell("for version in ~/.gradle/daemon/*/; do echo mine >$version/registry.bin.mark; done")
		if ended := endingOf(t, w.hmz("-f", "./tool.star")); ended.Value != "passed" {
			t.Fatalf("got %+v", ended)
		}
		if fetched := w.registry.Fetched(); slices.ContainsFunc(fetched, isDillPackage) {
			t.Errorf("the user's cache was not used: Gradle fetched %q", fetched)
		}
		w.shell(`test -z "$(find ~/.gradle -name '*herbmint*')"`)
	})
}
