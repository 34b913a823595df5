package toolhome

import (
	"path/filepath"
	"slices"
)

// Any program keeps its files in these. A fence that shows only tools shows just their folders inside.
var (
	sharedFolders = []string{"~/.config", "$XDG_CONFIG_HOME", "~/Library", "~/Library/Caches", "~/Library/Application Support", "~/Library/Preferences"}
	// Programs write these too. configstore holds tokens, and GOPATH may hold other projects.
	scratchpads = []string{
		"~/.cache", "~/.local", "~/.local/share", "~/.local/state", "$XDG_CACHE_HOME", "$XDG_DATA_HOME", "$XDG_STATE_HOME",
		"$XDG_CONFIG_HOME/configstore", "$GOPATH", "$HF_HOME",
	}
)

// inShared are the folders of toolchains in those, beside the homes in table.go.
var inShared = map[string][]string{
	"$XDG_CACHE_HOME": {
		"pypoetry", "pipenv", "pip-tools", "pdm", "hatch", "pipx", "virtualenv", "black", "pylint", "ruff", "rattler", "conda", "prek", "torch", "tiktoken",
		"yarn", "pnpm", "node", "node-gyp", "deno", ".bun", "typescript", "ms-playwright", "ms-playwright-go", "Cypress", "puppeteer", "electron", "prisma",
		"golangci-lint", "staticcheck", "gopls", "goimports", "ccache", "sccache", "zig", "bazel", "bazelisk", "vcpkg", "clangd", "mise", "nix",
		"coursier", "composer", "gem", "cabal", "dune", "R", "helm", "fontconfig", "selenium", "buf", "org.swift.swiftpm",
		"huggingface/hub", "huggingface/datasets",
	},
	"$XDG_DATA_HOME": {
		"uv", "pipx", "pypoetry", "virtualenv", "virtualenvs", "hatch", "pdm", "mamba", "fnm", "gem", "coursier", "rtx", "aquaproj-aqua", "swiftly", "fonts",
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

// Own returns those of [Finder.Folders] that belong to toolchains, and their folders in the shared ones.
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
