package toolhome

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// A File holds a tool's settings, and often its credentials too.
type File struct {
	Path string
	// Tools are the names of the tools that read the file, as their error messages spell them.
	Tools string
	// Variable, unless "", makes the tool read another file in place of this one.
	Variable string
	// OnlyKeys marks a file that holds nothing but credentials.
	OnlyKeys bool
}

// The variables whose value is not simply the path of a file.
const (
	mavenArguments = "MAVEN_ARGS"
	configFolders  = "XDG_CONFIG_DIRS"
)

var files = []File{
	{Path: "~/.npmrc", Tools: "npm pnpm yarn bun", Variable: "npm_config_userconfig"},
	{Path: "$XDG_CONFIG_HOME/.npmrc", Tools: "bun"},
	{Path: "$npm_config_prefix/etc/npmrc", Tools: "npm", Variable: "npm_config_globalconfig"},
	{Path: "$XDG_CONFIG_HOME/pnpm/rc", Tools: "pnpm"},
	{Path: "$XDG_CONFIG_HOME/pnpm/config.yaml", Tools: "pnpm"},
	{Path: "$XDG_CONFIG_HOME/pnpm/auth.ini", Tools: "pnpm"},
	{Path: "~/Library/Preferences/pnpm/rc", Tools: "pnpm"},
	{Path: "~/Library/Preferences/pnpm/config.yaml", Tools: "pnpm"},
	{Path: "~/Library/Preferences/pnpm/auth.ini", Tools: "pnpm"},
	{Path: "~/.yarnrc", Tools: "yarn"},
	{Path: "~/.yarnrc.yml", Tools: "yarn"},
	{Path: "~/.bunfig.toml", Tools: "bun"},
	{Path: "$XDG_CONFIG_HOME/.bunfig.toml", Tools: "bun"},

	{Path: "~/.pip/pip.conf", Tools: "pip", Variable: "PIP_CONFIG_FILE"},
	{Path: "$XDG_CONFIG_HOME/pip/pip.conf", Tools: "pip", Variable: "PIP_CONFIG_FILE"},
	{Path: "~/Library/Application Support/pip/pip.conf", Tools: "pip", Variable: "PIP_CONFIG_FILE"},
	{Path: "$XDG_CONFIG_HOME/uv/uv.toml", Tools: "uv", Variable: configFolders},
	{Path: "$XDG_CONFIG_HOME/uv/.python-version"},
	{Path: "$XDG_CONFIG_HOME/pypoetry/config.toml", Tools: "poetry"},
	{Path: "~/Library/Application Support/pypoetry/config.toml", Tools: "poetry"},
	{Path: "$XDG_CONFIG_HOME/pdm/config.toml", Tools: "pdm", Variable: "PDM_CONFIG_FILE"},
	{Path: "$XDG_CONFIG_HOME/hatch/config.toml", Tools: "hatch", Variable: "HATCH_CONFIG"},
	{Path: "$XDG_CONFIG_HOME/ruff/ruff.toml"},
	{Path: "~/.condarc", Tools: "conda mamba", Variable: "CONDARC"},
	{Path: "~/.conda/.condarc", Tools: "conda mamba", Variable: "CONDARC"},
	{Path: "$XDG_CONFIG_HOME/conda/.condarc", Tools: "conda mamba", Variable: "CONDARC"},
	{Path: "~/.mambarc", Tools: "mamba", Variable: "MAMBARC"},

	{Path: "$GOENV", Tools: "go", Variable: "GOENV"},
	{Path: "~/Library/Application Support/go/env", Tools: "go", Variable: "GOENV"},
	{Path: "$CARGO_HOME/config.toml", Tools: "cargo"},
	{Path: "$CARGO_HOME/config", Tools: "cargo"},
	{Path: "$XDG_CONFIG_HOME/ccache/ccache.conf", Variable: "CCACHE_CONFIGPATH"},
	{Path: "~/.bazelrc", Tools: "bazel"},

	{Path: javaHome + "/.m2/settings.xml", Tools: "maven mvn", Variable: mavenArguments},
	{Path: javaHome + "/.m2/settings?*.xml*", Tools: "maven mvn"},
	{Path: javaHome + "/.m2/settings.xml?*"},
	{Path: "~/.mavenrc"},
	{Path: "$GRADLE_USER_HOME/gradle.properties", Tools: "gradle"},
	{Path: "$GRADLE_USER_HOME/gradle.properties?*"},
	{Path: "$GRADLE_USER_HOME/init.gradle*", Tools: "gradle"},
	{Path: "$GRADLE_USER_HOME/init.d/*", Tools: "gradle"},

	{Path: "~/.gemrc", Tools: "gem", Variable: "GEMRC"},
	{Path: "~/.bundle/config", Tools: "bundle bundler", Variable: "BUNDLE_USER_CONFIG"},
	{Path: "~/.nuget/NuGet/NuGet.Config", Tools: "nuget dotnet"},
	{Path: "$XDG_CONFIG_HOME/NuGet/NuGet.Config", Tools: "nuget dotnet"},
	{Path: "~/.composer/config.json", Tools: "composer"},
	{Path: "$XDG_CONFIG_HOME/composer/config.json", Tools: "composer"},
	{Path: "~/.cabal/config", Tools: "cabal", Variable: "CABAL_CONFIG"},
	{Path: "$XDG_CONFIG_HOME/mise/config.toml", Tools: "mise", Variable: "MISE_GLOBAL_CONFIG_FILE"},
	{Path: "~/.asdfrc"},

	{Path: "~/.netrc", Tools: "pip uv poetry go", OnlyKeys: true},
	{Path: "$CARGO_HOME/credentials", Tools: "cargo", OnlyKeys: true},
	{Path: "$CARGO_HOME/credentials.toml", Tools: "cargo", OnlyKeys: true},
	{Path: "$CARGO_HOME/credentials.toml?*", OnlyKeys: true},
	{Path: "$XDG_DATA_HOME/uv/credentials", Tools: "uv", OnlyKeys: true},
	{Path: "$XDG_CONFIG_HOME/pypoetry/auth.toml", Tools: "poetry", OnlyKeys: true},
	{Path: "~/Library/Application Support/pypoetry/auth.toml", Tools: "poetry", OnlyKeys: true},
	{Path: "~/.composer/auth.json", Tools: "composer", OnlyKeys: true},
	{Path: "$XDG_CONFIG_HOME/composer/auth.json", Tools: "composer", OnlyKeys: true},
	{Path: javaHome + "/.m2/settings-security.xml", Tools: "maven mvn", OnlyKeys: true},
	{Path: javaHome + "/.ivy2/.credentials", Tools: "sbt", OnlyKeys: true},
	{Path: javaHome + "/.sbt/.credentials", Tools: "sbt", OnlyKeys: true},
	{Path: javaHome + "/.sbt/*/*credentials*", Tools: "sbt", OnlyKeys: true},
	{Path: "~/.hex/hex.config", Tools: "hex", OnlyKeys: true},
	{Path: "~/.conan2/credentials.json", Tools: "conan", OnlyKeys: true},
	{Path: "~/.conan2/.conan.db", Tools: "conan", OnlyKeys: true},
	{Path: "~/.julia/servers", Tools: "julia", OnlyKeys: true},
}

// Files returns the files of tools' settings, and those with their credentials for registries. They need not exist.
func (f *Finder) Files() []File {
	all := make([]File, 0, len(files))
	for _, file := range files {
		// A variable of the user's may have moved it.
		if moved := cmp.Or(f.vars[file.Variable], f.vars[strings.ToUpper(file.Variable)]); filepath.IsAbs(moved) && file.Variable != configFolders {
			all = append(all, File{Path: moved, Tools: file.Tools, Variable: file.Variable})
			file.Variable = ""
		}
		file.Path = f.expand(file.Path)
		paths := []string{file.Path}
		if strings.Contains(file.Path, "*") {
			paths = f.disk.Glob(file.Path)
		}
		for _, file.Path = range paths {
			if file.Path != "" {
				all = append(all, file)
			}
		}
	}
	return all
}

// Tools returns the names of all the tools that have a [File].
func Tools() (words []string) {
	for _, file := range files {
		words = append(words, strings.Fields(file.Tools)...)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// A StandIn is a copy of a [File] without its credentials.
type StandIn struct {
	File
	Copy string
}

// leadTo points the tool at the copy by its variable, for a fence that cannot mount the copy over the file.
func (m mover) leadTo(s StandIn) {
	switch s.Variable {
	case "":
	case mavenArguments:
		m.vars[s.Variable] = strings.TrimSpace("--settings " + s.Copy + " " + m.vars[s.Variable])
	case configFolders: // uv's own variable would switch the project's settings off
		m.vars[s.Variable] = filepath.Dir(filepath.Dir(s.Copy)) + ":" + cmp.Or(m.vars[s.Variable], "/etc/xdg")
	default:
		m.set(s.Variable, s.Copy)
	}
}
