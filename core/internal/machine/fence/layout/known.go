package layout

import (
	"slices"

	"hmz.local/sdk/plugin/host/known"
	"hmz.local/sdk/plugin/runner"
)

// systemPaths are what any program needs to start, resolve names and check certificates.
var systemPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/proc", "/sys", "/nix/store",
	"/etc/ssl", "/etc/pki", "/etc/ca-certificates", "/etc/crypto-policies",
	"/etc/resolv.conf", "/etc/hosts", "/etc/host.conf", "/etc/nsswitch.conf", "/etc/gai.conf", "/etc/services", "/etc/protocols",
	"/etc/passwd", "/etc/group", "/etc/localtime", "/etc/os-release", "/etc/gitconfig",
	"/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/alternatives",
	"/System", "/Library/Developer", "/opt/homebrew",
}

// devices are patterns for the ordinary devices, and for GPUs.
var devices = []string{
	"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm",
	"/dev/nvidia*", "/dev/dri", "/dev/kfd", "/dev/dxg",
}

var keyStores = []string{
	"user/.ssh", "user/.gnupg", "user/.password-store", "user/.local/share/keyrings", "user/Library/Keychains",
	"user/.aws", "user/.azure", "user/.config/gcloud", "config/gcloud", "user/.oci", "user/.kube", "user/.docker/config.json", "config/containers/auth.json",
	"user/.vault-token", "user/.terraform.d/credentials.tfrc.json", "user/.terraformrc", "user/.pgpass", "user/.my.cnf", "config/rclone", "config/sops", "config/op",

	// git's credentials, and the sign-ins of forges' tools
	"user/.git-credentials", "config/git/credentials", "user/.git-credential-cache", "user/.gcm",
	"config/gh/hosts.yml", "config/hub", "config/glab-cli", "user/.config/glab-cli", "config/tea", "user/.tea",
	"user/Library/Application Support/glab-cli", "user/Library/Application Support/tea",
	"user/Library/Application Support/forgejo-cli.forgejo-cli", "user/Library/Application Support/Cyborus.forgejo-cli",

	// Package managers' tokens. toolhome has those that lie among a tool's settings.
	"user/.pypirc", "user/.cargo/credentials", "user/.cargo/credentials.toml", "user/.gem/credentials", "user/.cache/huggingface/token",
	"user/.continuum", "user/.conda/aau_token", "config/binstar", "user/.rattler", "config/helm/registry", "config/helm/repositories.yaml", "config/dart",

	// Browsers and mail
	"user/.mozilla", "config/mozilla", "user/.librewolf", "user/.zen", "user/.thunderbird", "user/.pki", "config/google-chrome", "config/google-chrome-beta",
	"config/google-chrome-unstable", "config/chromium", "config/BraveSoftware", "config/microsoft-edge", "config/vivaldi", "config/opera",
	"user/.cache/mozilla", "user/.cache/google-chrome", "user/.cache/chromium", "user/snap/firefox", "user/snap/chromium", "user/snap/brave", "user/.var/app",
	"user/Library/Safari", "user/Library/Cookies", "user/Library/Containers/com.apple.Safari", "user/Library/Mail",
	"user/Library/Application Support/Google/Chrome", "user/Library/Application Support/Chromium", "user/Library/Application Support/Firefox",
	"user/Library/Application Support/BraveSoftware", "user/Library/Application Support/Microsoft Edge", "user/Library/Application Support/Arc",

	// Histories
	"user/.bash_history", "user/.zsh_history", "user/.zhistory", "user/.histfile", "user/.sh_history", "user/.history", "user/.ash_history",
	"user/.bash_sessions", "user/.zsh_sessions", "config/nushell/history.txt", "config/nushell/history.sqlite3", "user/.ipython/profile_default/history.sqlite",
	"user/.python_history", "user/.node_repl_history", "user/.irb_history", "user/.psql_history", "user/.mysql_history", "user/.sqlite_history",
	"user/.rediscli_history", "user/.viminfo", "user/.lesshst",
}

// keyStoreVariables are the variables with which a user can put a key store somewhere else.
var keyStoreVariables = []string{
	"GNUPGHOME", "AWS_SHARED_CREDENTIALS_FILE", "AZURE_CONFIG_DIR", "CLOUDSDK_CONFIG", "SSH_AUTH_SOCK", "HISTFILE", "NETRC",
	"GH_CONFIG_DIR", "GLAB_CONFIG_DIR", "GCM_PLAINTEXT_STORE_PATH",
}

// startupFiles run at the user's next login. They matter where the home is writable.
var startupFiles = []string{
	"user/.profile", "user/.bashrc", "user/.bash_profile", "user/.bash_login", "user/.bash_logout", "user/.bash_aliases",
	"user/.zshenv", "user/.zprofile", "user/.zshrc", "user/.zlogin", "config/fish", "user/.ssh",
	"config/systemd", "config/autostart", "user/Library/LaunchAgents",
	"user/.cache/humanize", // where another machine's hmz puts itself
}

// hmzFolders are the names of hmz's folder in a project or a home. hmz renames the second, older one
// to the first when it starts.
var hmzFolders = []string{".hmz", ".humanize"}

// obeyedInProject is all that hmz reads in its folder of a project. The folder of flows comes first.
var obeyedInProject = []string{"flows", "defaults.yaml", "plugins.lock", ".env"}

// foreignFlowFolders returns where the bundled runners find flows and what those refer to. Each is relative to a
// project, or starts with "~/". They come from a table, so that a fence need not look for runners.
func foreignFlowFolders() (folders []string) {
	for _, bundled := range runner.Bundled() {
		folders = slices.Concat(folders, bundled.Folders, bundled.Reads)
	}
	return folders
}

// signIns returns where well-known CLIs keep their sign-ins, which must be hidden even if their
// adapters are not installed.
func signIns() (places []Places) {
	for _, cli := range known.SignIns() {
		places = append(places, Places{Name: cli.Name, Home: cli.Home, Credentials: cli.Credentials})
	}
	return places
}
