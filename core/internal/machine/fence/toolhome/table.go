package toolhome

import (
	"path/filepath"
	"slices"
)

// A home is a folder that a tool writes.
type home struct {
	variable string // names the folder
	usual    string // where it is otherwise; it may start with ~, or with the variable of another home
	setting  setting
	// move says when the variable may lead the tool to a private folder, if its own cannot be written.
	move  when
	marks []string      // for [inProject], files that such a project has
	warm  func(*warmer) // fills the private folder from the user's own
	// announce tells the tool of the private folder, where no variable does.
	announce func(vars Vars, dir string)
}

// A setting is a key in one of the user's files that moves a home.
type setting struct{ file, key string }

type when int

const (
	// ifNamedAndMissing moves only a folder that the user's own variable names, and that is not there yet.
	ifNamedAndMissing when = iota
	always
	// ifMissing moves only a folder that the process will not find. It is for installed programs, which
	// are more useful read-only than hidden by a move.
	ifMissing
	// inProject is like ifMissing, but also moves the folder in a project that uses the tool. It is for
	// homes that are slow to fill.
	inProject
	// byOwnRules leaves the folder to moveGoModules and placePnpmStore.
	byOwnRules
)

var homes = []home{
	{variable: "XDG_CACHE_HOME", usual: "~/.cache", move: always, warm: linkInstallsInCache},
	{variable: "XDG_DATA_HOME", usual: "~/.local/share"},
	{variable: "XDG_STATE_HOME", usual: "~/.local/state"},

	// Python
	{variable: "PIP_CACHE_DIR", usual: "$XDG_CACHE_HOME/pip", setting: setting{"$XDG_CONFIG_HOME/pip/pip.conf", "cache-dir"}, move: always},
	{variable: "UV_CACHE_DIR", usual: "$XDG_CACHE_HOME/uv", setting: setting{"$XDG_CONFIG_HOME/uv/uv.toml", "cache-dir"}, move: always},
	{variable: "UV_TOOL_DIR", usual: "$XDG_DATA_HOME/uv/tools", move: always, warm: linkUVTools},
	{variable: "UV_TOOL_BIN_DIR", usual: "$XDG_DATA_HOME/../bin", move: always},
	{variable: "UV_PYTHON_INSTALL_DIR", usual: "$XDG_DATA_HOME/uv/python", move: ifMissing},
	{variable: "PRE_COMMIT_HOME", usual: "$XDG_CACHE_HOME/pre-commit", move: always, warm: copyPreCommitIndex},
	{variable: "PYTHONUSERBASE", usual: "~/.local", move: ifMissing},
	{variable: "PIPX_HOME"},
	{variable: "POETRY_CACHE_DIR"},
	{variable: "HF_HOME"},
	{variable: "VIRTUAL_ENV"},
	{variable: "WORKON_HOME", usual: "~/.virtualenvs"},
	{variable: "CONDA_PREFIX"},
	{variable: "MAMBA_ROOT_PREFIX", usual: "~/micromamba"},

	// Node
	{variable: "npm_config_cache", usual: "~/.npm", setting: setting{"~/.npmrc", "cache"}, move: always},
	{variable: "npm_config_prefix", setting: setting{"~/.npmrc", "prefix"}},
	{variable: "PNPM_HOME", usual: "$XDG_DATA_HOME/pnpm"},
	{variable: pnpmStore, usual: "$PNPM_HOME/store", setting: setting{"$XDG_CONFIG_HOME/pnpm/config.yaml", "storeDir"}, move: byOwnRules},
	{variable: oldPnpmStore, setting: setting{"$XDG_CONFIG_HOME/pnpm/rc", "store-dir"}, move: byOwnRules},
	{variable: "YARN_GLOBAL_FOLDER", usual: "~/.yarn/berry", move: ifMissing},
	{variable: "YARN_CACHE_FOLDER"},
	{variable: "BUN_INSTALL", usual: "~/.bun"},
	{variable: "BUN_INSTALL_CACHE_DIR", usual: "$BUN_INSTALL/install/cache", move: always},
	{variable: "COREPACK_HOME", usual: "$XDG_CACHE_HOME/node/corepack", move: always, warm: linkPackageManagers},
	{variable: "DENO_DIR"},
	{variable: "PLAYWRIGHT_BROWSERS_PATH"},
	{variable: "CYPRESS_CACHE_FOLDER"},

	// Go
	{variable: "GOCACHE", usual: "$XDG_CACHE_HOME/go-build", setting: setting{"$GOENV", "GOCACHE"}, move: always, warm: readGoCache},
	{variable: "GOPATH", usual: "~/go", setting: setting{"$GOENV", "GOPATH"}, move: byOwnRules},
	{variable: "GOMODCACHE", usual: "$GOPATH/pkg/mod", setting: setting{"$GOENV", "GOMODCACHE"}, move: byOwnRules},
	{variable: "GOBIN", setting: setting{"$GOENV", "GOBIN"}},

	// Rust and C
	{variable: "CARGO_HOME", usual: "~/.cargo", move: inProject, marks: []string{"Cargo.toml"}, warm: linkCrates},
	{variable: "RUSTUP_HOME", usual: "~/.rustup"},
	{variable: "CARGO_TARGET_DIR", setting: setting{"$CARGO_HOME/config.toml", "target-dir"}},
	{variable: "CCACHE_DIR", usual: "~/.ccache"},
	{variable: "SCCACHE_DIR"},

	// Java
	{variable: "MAVEN_USER_HOME", usual: javaHome + "/.m2", move: ifMissing},
	{
		variable: mavenRepository, usual: javaHome + "/.m2/repository", setting: setting{javaHome + "/.m2/settings.xml", "<localRepository"},
		move: inProject, marks: []string{"pom.xml"}, warm: linkArtifacts, announce: tellMaven,
	},
	{variable: "GRADLE_USER_HOME", usual: javaHome + "/.gradle", move: always, warm: linkGradle},

	// Version managers
	{variable: "MISE_DATA_DIR", usual: "$XDG_DATA_HOME/mise", move: ifMissing},
	{variable: "MISE_STATE_DIR", usual: "$XDG_STATE_HOME/mise", move: always, warm: linkMiseTrust},
	{variable: "MISE_CACHE_DIR"},
	{variable: "ASDF_DATA_DIR", usual: "~/.asdf"},
	{variable: "PYENV_ROOT", usual: "~/.pyenv"},
	{variable: "NVM_DIR", usual: "~/.nvm"},
	{variable: "FNM_DIR", usual: "~/.fnm"},
	{variable: "VOLTA_HOME", usual: "~/.volta"},
	{variable: "RBENV_ROOT", usual: "~/.rbenv"},
	{variable: "SDKMAN_DIR", usual: "~/.sdkman"},

	// Others
	{variable: "GEM_HOME", usual: "~/.gem"},
	{variable: "NUGET_PACKAGES", usual: "~/.nuget"},
	{variable: "PUB_CACHE", usual: "~/.pub-cache"},
}

// otherFolders get a layer where they exist, and no variable moves them.
var otherFolders = []string{
	"~/.local", "~/.yarn", "/usr/local/share/.cache", "~/.pnpm-store", "~/.node-gyp", "~/.deno", "~/.nodenv", "$XDG_CONFIG_HOME/configstore", "$XDG_CONFIG_HOME/yarn",
	"~/.conda", "~/miniconda3", "~/miniforge3", "~/anaconda3", "~/.pixi", "~/.goenv", "~/.conan2",
	javaHome + "/.m2", javaHome + "/.ivy2", javaHome + "/.sbt", javaHome + "/.konan", javaHome + "/.android",
	"~/.bundle", "~/.rvm", "~/.dotnet", "~/.composer", "~/.mix", "~/.hex", "~/.cabal", "~/.stack", "~/.ghcup", "~/.opam", "~/.julia",
}

// daemonFolders hold the address and the password of a build daemon, which would
// run a fenced build with all the user's rights.
var daemonFolders = []string{"$GRADLE_USER_HOME/daemon", javaHome + "/.m2/mvnd", "$XDG_DATA_HOME/kotlin/daemon"}

// credentials are the key stores and histories inside folders that a variable may have moved.
var credentials = []string{
	"$XDG_DATA_HOME/keyrings", "$XDG_DATA_HOME/kwalletd", "$XDG_DATA_HOME/python_keyring", "$XDG_DATA_HOME/gem/credentials", "$GEM_HOME/credentials",
	"$XDG_DATA_HOME/forgejo-cli", "$XDG_CACHE_HOME/git/credential",
	"$XDG_CACHE_HOME/huggingface/token", "$XDG_CACHE_HOME/huggingface/stored_tokens", "$HF_HOME/token", "$HF_HOME/stored_tokens",
	"$PUB_CACHE/credentials.json", javaHome + "/.android/adbkey", "~/.stack/upload", "~/.dotnet/corefx/cryptography", "~/.julia/logs/repl_history.jl",
	"$XDG_DATA_HOME/fish/fish_history", "$XDG_DATA_HOME/atuin", "$XDG_DATA_HOME/mcfly", "$XDG_DATA_HOME/powershell/PSReadLine", "$XDG_DATA_HOME/xonsh",
	"$XDG_STATE_HOME/bash", "$XDG_STATE_HOME/zsh", "$XDG_STATE_HOME/python_history", "$XDG_STATE_HOME/lesshst", "$XDG_CACHE_HOME/deno/deno_history.txt",
}

// Any program may keep its files in these folders. Under user = "tools", a fence shows only the
// toolchains' folders inside them.
var (
	sharedFolders = []string{"~/.config", "$XDG_CONFIG_HOME", "~/Library", "~/Library/Caches", "~/Library/Application Support", "~/Library/Preferences"}
	// scratchpads are the shared folders that programs also write. configstore counts as shared because it
	// holds tokens, and GOPATH because it may hold other projects.
	scratchpads = []string{
		"~/.cache", "~/.local", "~/.local/share", "~/.local/state", "$XDG_CACHE_HOME", "$XDG_DATA_HOME", "$XDG_STATE_HOME",
		"$XDG_CONFIG_HOME/configstore", "$GOPATH", "$HF_HOME",
	}
)

// inShared lists the toolchains' folders inside the shared folders, other than the homes in table.go.
var inShared = map[string][]string{
	"$XDG_CACHE_HOME": {
		"pypoetry", "pipenv", "pip-tools", "pdm", "hatch", "pipx", "virtualenv", "black", "pylint", "ruff", "rattler", "conda", "prek", "torch", "tiktoken",
		"yarn", "pnpm", "node", "node-gyp", "deno", ".bun", "typescript", "ms-playwright", "ms-playwright-go", "Cypress", "puppeteer", "electron", "prisma",
		"golangci-lint", "staticcheck", "gopls", "goimports", "ccache", "sccache", "zig", "bazel", "bazelisk", "vcpkg", "clangd", "mise", "nix",
		"coursier", "composer", "gem", "cabal", "dune", "R", "helm", "fontconfig", "selenium", "buf", "org.swift.swiftpm",
		"huggingface/hub", "huggingface/datasets",
	},
	"$XDG_DATA_HOME": {
		"uv", "pipx", "pypoetry", "virtualenv", "virtualenvs", "hatch", "pdm", "mamba", "fnm", "gem", "coursier", "rtx", "aquaproj-aqua", "swiftly", "fonts", "hmz/sdk",
	},
	"$XDG_STATE_HOME":  {"pnpm", "fnm_multishells", "nix/profiles"},
	"$XDG_CONFIG_HOME": {"go/telemetry", "nvm", "composer/vendor"},
	"$GOPATH":          {"bin", "pkg"},
	"$HF_HOME":         {"hub", "datasets"},
	"~/.local":         {"bin", "lib", "lib64", "libexec", "include", "pipx"},
	"~/Library": {
		"Python", "pnpm", "Java", "Android/sdk", "Developer/Toolchains", "Caches/go-build", "Caches/pip", "Caches/pypoetry", "Caches/Yarn", "Caches/pnpm",
		"Caches/ms-playwright", "Caches/Cypress", "Caches/node-gyp", "Caches/deno", "Caches/Coursier", "Caches/org.swift.swiftpm",
		"Application Support/fnm", "Application Support/pypoetry/venv", "Application Support/pipx",
	},
}

// installs are toolchains that are only read.
var installs = []string{
	"~/.nix-profile", "~/.linuxbrew", "/home/linuxbrew", "~/.jdks", "~/.jenv", "~/.rye", "~/.proto", "~/.pkgx", "~/.gvm", "~/.elan", "~/.nimble",
	"~/.juliaup", "~/.swiftly", "~/.rubies", "~/.node_modules", "~/.terminfo", "~/.fonts", "~/R", "~/perl5", "~/sdk", "~/Android/Sdk", "~/mambaforge",
}

// installVariables name a toolchain, its libraries, or a folder of the certificates that it trusts. Each may be a list.
var installVariables = []string{
	"GOROOT", "JAVA_HOME", "MAVEN_HOME", "M2_HOME", "GRADLE_HOME", "ANDROID_HOME", "ANDROID_SDK_ROOT", "ANDROID_NDK_HOME", "DOTNET_ROOT", "FLUTTER_ROOT",
	"CUDA_HOME", "CUDA_PATH", "VCPKG_ROOT", "EMSDK", "CC", "CXX", "RUSTC_WRAPPER", "SHELL", "PYTHONHOME", "TORCH_HOME", "UV_PROJECT_ENVIRONMENT",
	"PYTHONPATH", "NODE_PATH", "GEM_PATH", "PERL5LIB", "R_LIBS_USER", "CLASSPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH",
	"C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH", "GIT_EXEC_PATH", "GIT_TEMPLATE_DIR",
	"SSL_CERT_DIR", "GIT_SSL_CAPATH",
}

// certificates are the settings that name the certificates which a tool trusts.
var certificates = []setting{
	{"~/.npmrc", "cafile"}, {"~/.yarnrc.yml", "httpsCaFilePath"}, {"$XDG_CONFIG_HOME/pip/pip.conf", "cert"}, {"~/.pip/pip.conf", "cert"},
	{"$CARGO_HOME/config.toml", "cainfo"}, {"~/.condarc", "ssl_verify"},
}

// Inherited are the files that tools look for in each folder above a project. They choose versions and styles.
var Inherited = []string{
	".editorconfig", ".tool-versions", ".python-version", ".node-version", ".nvmrc", ".ruby-version", ".java-version", ".go-version",
	"rust-toolchain", "rust-toolchain.toml", "rustfmt.toml", ".rustfmt.toml", "go.work", "go.work.sum", "package.json", "pnpm-workspace.yaml", "node_modules",
	"tsconfig.json", "pyproject.toml", "Cargo.toml", "global.json", ".clang-format", ".prettierrc", "AGENTS.md",
}

// Shared returns the folders in which any program keeps its files.
func (f *Finder) Shared() []string {
	return slices.Concat(f.expandAll(sharedFolders), f.Scratchpads())
}

// Scratchpads returns those of the shared folders that programs expect to write.
func (f *Finder) Scratchpads() []string { return f.expandAll(scratchpads) }

// Own returns the folders that belong to toolchains alone: [Finder.Folders] without the shared ones,
// and the toolchains' folders inside those.
func (f *Finder) Own(workdir string) []string {
	mixed := f.Shared()
	dirs := slices.DeleteFunc(f.Folders(workdir), func(dir string) bool { return slices.Contains(mixed, dir) })
	for shared, names := range inShared {
		for _, name := range names {
			dirs = append(dirs, f.expand(shared+"/"+name))
		}
	}
	slices.Sort(dirs)
	return slices.DeleteFunc(slices.Compact(dirs), func(dir string) bool { return dir == "" })
}

// Installs returns the toolchains, libraries and certificates that tools only read.
func (f *Finder) Installs() []string {
	paths := f.expandAll(installs)
	for _, name := range installVariables {
		paths = append(paths, slices.DeleteFunc(filepath.SplitList(f.vars[name]), func(path string) bool { return !filepath.IsAbs(path) })...)
	}
	for _, s := range certificates {
		paths = append(paths, f.expandAll([]string{f.read(s)})...)
	}
	return paths
}
