package backend

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
)

const (
	maxPort  = 65535
	neverAsk = "SSH_ASKPASS_REQUIRE=never"
	// login runs $0 in a login shell. It moves the standard streams aside while the
	// profile runs, so that neither the profile nor what it starts can read or write them.
	login = `exec sh -lc "exec <&8 >&9 8<&- 9>&-; $0" 8<&0 9>&1 </dev/null >&2`
	// A socket's path holds 103 bytes on macOS, and ssh adds /%C, -<hex8> and a suffix of 17.
	longestSocketDir = 103 - 41 - 9 - 17
)

// dialling limits how many connections are opened at once, since sshd drops those over its MaxStartups.
var dialling = make(chan struct{}, 6)

// SSH is the backend that lends a host as it is, and so starts and removes nothing.
const SSH = "ssh"

func init() {
	settings.RegisterBackend(settings.Backend{
		Name: SSH, Rank: 1, Imports: true,
		NewOptions:   func() settings.BackendOptions { return &sshHost{} },
		ParseAddress: func(text string) (settings.BackendOptions, error) { return parseDestination(text) },
	})
}

// An sshHost is the options of an [SSH] runtime.
type sshHost struct {
	Host         string            `yaml:"host"`
	Alias        string            `yaml:"alias"`
	User         string            `yaml:"user"`
	Port         int               `yaml:"port"`
	IdentityFile string            `yaml:"identity_file"`
	ProxyJump    string            `yaml:"proxy_jump"`
	Config       string            `yaml:"config"`
	Options      map[string]string `yaml:"options"`
}

// SSHHost returns the unsaved runtime for [user@]host[:port]. config is a file for
// ssh's -F, and options are for its -o. Both may be empty.
func SSHHost(destination, config string, options map[string]string) (settings.Runtime, error) {
	host, err := parseDestination(destination)
	host.Config = config
	host.Options = options
	return settings.Runtime{Backend: SSH, Name: "[" + destination + "]", BackendOptions: host}, err
}

// hostOf returns the options of an ssh runtime, or nil for a runtime of another backend.
func hostOf(rt settings.Runtime) *sshHost {
	host, _ := rt.BackendOptions.(*sshHost)
	return host
}

// findHost returns the host that -e calls ssh@provider.
func findHost(user *settings.Settings, provider string) (*sshHost, error) {
	rt, err := user.Runtime(SSH, provider)
	return hostOf(rt), err
}

// parseDestination reads [user@]host[:port]. It never returns nil.
func parseDestination(text string) (*sshHost, error) {
	h := &sshHost{Host: text}
	if at := strings.LastIndex(text, "@"); at >= 0 {
		h.User, h.Host = text[:at], text[at+1:]
	}
	// An IPv6 address without brackets has several colons, and no port.
	if strings.HasPrefix(h.Host, "[") || strings.Count(h.Host, ":") == 1 {
		address := url.URL{Host: h.Host}
		h.Host = address.Hostname()
		h.Port, _ = strconv.Atoi(address.Port())
		if strings.Count(h.Host, ":") == 1 || address.Port() != "" && (h.Port < 1 || h.Port > maxPort) {
			return h, fmt.Errorf("%.80q: a port is a number from 1 to %d", text, maxPort)
		}
	}
	return h, settings.Require(isHost(h.Host), "%.80q names no host; write user@host:port, where only the host is needed", text)
}

// isHost reports whether a host's name is safe for ssh, which passes it to a shell as %h in a ProxyCommand.
func isHost(host string) bool {
	return host != "" && host[0] != '-' && !strings.ContainsFunc(host, func(c rune) bool {
		return c <= ' ' || strings.ContainsRune("'\"`$\\;&<>|(){}[]*?!,/@#", c)
	})
}

func (h sshHost) CheckKey(key string) error {
	const hostAlone = "write a host's name or address alone; the user and the port have their own keys"
	switch key {
	case "host":
		return settings.Require(isHost(h.Host), hostAlone)
	case "alias":
		return settings.Require(isHost(h.Alias), hostAlone)
	case "port":
		return settings.Require(h.Port <= maxPort, "a port is at most %d", maxPort)
	case "identity_file":
		return settings.CheckWholePath(h.IdentityFile)
	case "config":
		return settings.CheckWholePath(h.Config)
	case "options":
		return checkSSHOptions(h.Options)
	}
	return nil
}

// CheckNew refuses host:port, which ssh would take whole for a host's name. An IPv6 address has several colons.
func (h sshHost) CheckNew() error {
	return settings.Require(strings.Count(h.Host, ":") != 1, "host: write the name or address alone, and the number under port")
}

func checkSSHOptions(options map[string]string) error {
	ownKeys := map[string]string{"hostname": "host", "user": "user", "port": "port", "identityfile": "identity_file", "proxyjump": "proxy_jump"}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if key := ownKeys[strings.ToLower(name)]; key != "" {
			return fmt.Errorf("%s has its own key; write %s", name, key)
		}
		if !paths.IsName(name) || options[name] == "" || strings.ContainsAny(options[name], "\r\n") {
			return fmt.Errorf("%.80q: write an ssh option's name, and its value on one line", name)
		}
	}
	return nil
}

func (h sshHost) Check() error {
	return settings.Require(h.destination() != "", "give host, or alias for a Host of your ssh config")
}

func (h sshHost) View() settings.RuntimeView {
	where := h.destination()
	if h.Port != 0 {
		where = net.JoinHostPort(where, strconv.Itoa(h.Port))
	}
	if h.User != "" {
		where = h.User + "@" + where
	}
	return settings.RuntimeView{Where: where}
}

func (h sshHost) acquire(ctx context.Context, _ *settings.Settings, _ settings.Runtime, want Want) (Lease, error) {
	select {
	case dialling <- struct{}{}:
		defer func() { <-dialling }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	_, err := ask(ctx, h.run("true"))
	switch {
	case says(err, "host key"):
		return nil, advise(err, failure.Dropped, "connect once with ssh yourself, to check the host's key")
	case says(err, "permission denied"):
		return nil, advise(err, failure.Dropped, "hmz answers no prompt, so load a key with ssh-add or set identity_file")
	case err != nil:
		return nil, advise(err, failure.Dropped, "check that `"+h.typed()+"` works without a prompt")
	}
	return &lease{facts: Facts{Name: h.destination(), Workdir: want.Workdir}, shell: h.Shell}, nil
}

func (h sshHost) destination() string { return cmp.Or(h.Alias, h.Host) }

// typed returns the command with which a person would connect.
func (h sshHost) typed() string {
	words := []string{"ssh"}
	if h.Port != 0 {
		words = append(words, "-p", strconv.Itoa(h.Port))
	}
	if h.User != "" {
		words = append(words, "-l", h.User)
	}
	return strings.Join(append(words, h.destination()), " ")
}

// Shell returns a command that runs line on the host. It quotes line in the one way that sh, fish and csh all read alike.
func (h sshHost) Shell(line string) *exec.Cmd {
	cmd := h.run("exec sh -c '" + login + "' '" + line + "'")
	if strings.ContainsAny(line, "'\\!\n") {
		cmd.Err = fmt.Errorf("a login shell would misread %.80q", line)
	}
	return cmd
}

func (h sshHost) run(line string) *exec.Cmd {
	args, err := h.options()
	cmd := command(append(os.Environ(), neverAsk), "ssh", append(args, "--", h.destination(), line)...)
	cmd.Err = cmp.Or(cmd.Err, err)
	return cmd
}

// options returns ssh's arguments. ssh keeps the first value of each option, so those
// that hmz needs come first, then the user's, and then hmz's defaults.
func (h sshHost) options() ([]string, error) {
	own := h.ownOptions()
	args := slices.Concat([]string{"-T"},
		dashO("BatchMode=yes", "ClearAllForwardings=yes", "RemoteCommand=none", "PermitLocalCommand=no"), own,
		dashO("ConnectTimeout=15", "ServerAliveInterval=30", "ForwardAgent=no", "ForwardX11=no"))
	if h.User != "" {
		args = append(args, "-l", h.User)
	}
	if h.Port != 0 {
		args = append(args, "-p", strconv.Itoa(h.Port))
	}
	if !sharesConnections() {
		return args, nil
	}
	dir, err := socketDir()
	socket := literal(dir) + "/%C"
	// %C covers only the host, the port and the user. Another key or route needs its own connection.
	if len(own) > 0 {
		socket += "-" + digest(strings.Join(own, "\x00"))[:8]
	}
	return append(args, dashO("ControlMaster=auto", "ControlPersist=120", "ControlPath="+configWord(socket))...), err
}

func (h sshHost) ownOptions() (args []string) {
	if h.Config != "" {
		args = append(args, "-F", localPath(h.Config))
	}
	if h.Alias != "" && h.Host != "" {
		args = append(args, dashO("HostName="+literal(h.Host))...)
	}
	if h.IdentityFile != "" {
		args = append(args, dashO("IdentityFile="+configWord(literal(localPath(h.IdentityFile))))...)
	}
	if h.ProxyJump != "" {
		args = append(args, dashO("ProxyJump="+h.ProxyJump)...)
	}
	for _, name := range slices.Sorted(maps.Keys(h.Options)) {
		args = append(args, dashO(name+"="+h.Options[name])...)
	}
	return args
}

func dashO(options ...string) (args []string) {
	for _, option := range options {
		args = append(args, "-o", option)
	}
	return args
}

// literal keeps ssh from expanding a % in text.
func literal(text string) string { return strings.ReplaceAll(text, "%", "%%") }

// configWord makes text one word of an ssh option.
func configWord(text string) string {
	if !strings.ContainsAny(text, " \t\"'\\#") {
		return text
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func sharesConnections() bool {
	value, set := os.LookupEnv("HUMANIZE_SSH_REUSE")
	return !set || !slices.Contains([]string{"", "off", "0", "no", "false"}, strings.ToLower(strings.TrimSpace(value)))
}

// socketDir returns the folder for the sockets of shared connections. It refuses
// one that another user could have prepared, since they could take the connections over.
func socketDir() (string, error) {
	name := "humanize-ssh-" + strconv.Itoa(os.Getuid())
	var err error
	for _, parent := range []string{os.Getenv("XDG_RUNTIME_DIR"), os.TempDir(), "/tmp"} {
		dir := filepath.Join(parent, name)
		if !filepath.IsAbs(dir) || len(dir) > longestSocketDir {
			continue
		}
		_ = os.Mkdir(dir, 0o700) // whatever is there is checked below
		var info os.FileInfo
		if info, err = os.Lstat(dir); err != nil {
			continue
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || info.Mode().Perm()&0o077 != 0 || int(stat.Uid) != os.Getuid() {
			return "", failure.New(failure.Denied, "%s is not a folder of yours alone; remove it, or set HUMANIZE_SSH_REUSE=off", dir)
		}
		return dir, nil
	}
	return "", advise(err, failure.Denied, "there is no place for ssh's sockets, so set HUMANIZE_SSH_REUSE=off")
}
