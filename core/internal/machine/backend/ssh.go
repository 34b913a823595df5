package backend

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
)

const (
	neverAsk = "SSH_ASKPASS_REQUIRE=never"
	// login runs $0 after the profile, which neither reads the link nor writes to it, then or later.
	login = `exec sh -lc "exec <&8 >&9 8<&- 9>&-; $0" 8<&0 9>&1 </dev/null >&2`
	// A socket's path holds 103 bytes on macOS, and ssh adds /%C, -<hex8> and a suffix of 17.
	longestSocketDir = 103 - 41 - 9 - 17
)

// dialling keeps first connections under sshd's MaxStartups, past which it drops them.
var dialling = make(chan struct{}, 6)

// An sshHost is a lease that holds nothing.
type sshHost struct {
	rt      settings.Runtime
	workdir string
}

func acquireSSH(ctx context.Context, rt settings.Runtime, want Want) (Lease, error) {
	select {
	case dialling <- struct{}{}:
		defer func() { <-dialling }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	host := sshHost{rt, want.Workdir}
	_, err := ask(ctx, host.run("true"))
	switch {
	case says(err, "host key"):
		return nil, advise(err, failure.Dropped, "connect once with ssh yourself, to check the host's key")
	case says(err, "permission denied"):
		return nil, advise(err, failure.Dropped, "hmz answers no prompt, so load a key with ssh-add or set identity_file")
	case err != nil:
		return nil, advise(err, failure.Dropped, "check that `"+host.typed()+"` works without a prompt")
	}
	return host, nil
}

func (h sshHost) destination() string         { return cmp.Or(h.rt.Alias, h.rt.Host) }
func (h sshHost) Facts() Facts                { return Facts{Name: h.destination(), Workdir: h.workdir} }
func (sshHost) Gone(context.Context) bool     { return false }
func (sshHost) Release(context.Context) error { return nil }

// typed is how a person would connect.
func (h sshHost) typed() string {
	words := []string{"ssh"}
	if h.rt.Port != 0 {
		words = append(words, "-p", strconv.Itoa(h.rt.Port))
	}
	if h.rt.User != "" {
		words = append(words, "-l", h.rt.User)
	}
	return strings.Join(append(words, h.destination()), " ")
}

// Shell quotes the line in the one way that sh, fish and csh all read alike.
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

// options are in the order of precedence, since ssh keeps the first value it is given.
func (h sshHost) options() ([]string, error) {
	own := h.ownOptions()
	args := slices.Concat([]string{"-T"},
		dashO("BatchMode=yes", "ClearAllForwardings=yes", "RemoteCommand=none", "PermitLocalCommand=no"), own,
		dashO("ConnectTimeout=15", "ServerAliveInterval=30", "ForwardAgent=no", "ForwardX11=no"))
	if h.rt.User != "" {
		args = append(args, "-l", h.rt.User)
	}
	if h.rt.Port != 0 {
		args = append(args, "-p", strconv.Itoa(h.rt.Port))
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
	rt := h.rt
	if rt.Config != "" {
		args = append(args, "-F", localPath(rt.Config))
	}
	if rt.Alias != "" && rt.Host != "" {
		args = append(args, dashO("HostName="+literal(rt.Host))...)
	}
	if rt.IdentityFile != "" {
		args = append(args, dashO("IdentityFile="+configWord(literal(localPath(rt.IdentityFile))))...)
	}
	if rt.ProxyJump != "" {
		args = append(args, dashO("ProxyJump="+rt.ProxyJump)...)
	}
	for _, name := range slices.Sorted(maps.Keys(rt.Options)) {
		args = append(args, dashO(name+"="+rt.Options[name])...)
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

// socketDir refuses a folder that another user could have prepared, who would then own the connections.
func socketDir() (string, error) {
	name := "humanize-ssh-" + strconv.Itoa(os.Getuid())
	var err error
	for _, parent := range []string{os.Getenv("XDG_RUNTIME_DIR"), os.TempDir(), "/tmp"} {
		dir := filepath.Join(parent, name)
		if !filepath.IsAbs(dir) || len(dir) > longestSocketDir {
			continue
		}
		_ = os.Mkdir(dir, 0o700) // it is judged below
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
