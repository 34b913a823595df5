package toolhome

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
	// ifMissing is for installs, which serve better read-only than lost.
	ifMissing
	// inProject is ifMissing, and also in a project that uses the tool. Warming these takes a while.
	inProject
	// byOwnRules is left to gomodules.go and pnpm.go.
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

// credentials are those in the homes that a variable may have moved.
var credentials = []string{
	"$XDG_DATA_HOME/keyrings", "$XDG_DATA_HOME/kwalletd", "$XDG_DATA_HOME/python_keyring", "$XDG_DATA_HOME/gem/credentials", "$GEM_HOME/credentials",
	"$XDG_CACHE_HOME/huggingface/token", "$XDG_CACHE_HOME/huggingface/stored_tokens", "$HF_HOME/token", "$HF_HOME/stored_tokens",
	"$PUB_CACHE/credentials.json", javaHome + "/.android/adbkey", "~/.stack/upload", "~/.dotnet/corefx/cryptography", "~/.julia/logs/repl_history.jl",
	"$XDG_DATA_HOME/fish/fish_history", "$XDG_DATA_HOME/atuin", "$XDG_DATA_HOME/mcfly", "$XDG_DATA_HOME/powershell/PSReadLine", "$XDG_DATA_HOME/xonsh",
	"$XDG_STATE_HOME/bash", "$XDG_STATE_HOME/zsh", "$XDG_STATE_HOME/python_history", "$XDG_STATE_HOME/lesshst", "$XDG_CACHE_HOME/deno/deno_history.txt",
}
