package cluster

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// SSHOptions vary the far side of [SSH].
type SSHOptions struct {
	Path    []string // folders that lead the far PATH, which is otherwise the system's
	Chatter string   // what the far shell prints on stdout before every command
}

// An SSHServer is a real sshd. Its sessions are root's, in a network namespace
// with only loopback: they cannot reach what listens on the test's 127.0.0.1.
type SSHServer struct {
	Env     []string // a PATH of Bin and then the system's folders
	Bin     string   // holds an ssh and an scp that read Config unless given -F
	Config  string   // the client's config file; one given with -F should Include it
	Host    string   // the server's alias in Config
	Address string   // the same server as user@host:port
	Port    int      // on the test's 127.0.0.1
	Home    string   // the far HOME, which the test sees at the same path
	TempDir string   // the far TMPDIR, likewise

	t     T
	inetd *inetd
}

// Every file that ssh would seek in ~/.ssh is named, for every host. BatchMode
// is left to the client under test.
const sshConfig = `Host %[2]s
  HostName 127.0.0.1
  Port %[3]d
  User root
Host *
  IdentityFile %[1]s/id
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile %[1]s/known_hosts
  GlobalKnownHostsFile /dev/null
  UpdateHostKeys no
  KexAlgorithms curve25519-sha256
`

const sshdConfig = `HostKey %[1]s/host
AuthorizedKeysFile %[1]s/id.pub
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
PrintMotd no
PrintLastLog no
Subsystem sftp internal-sftp
SetEnv "PATH=%[2]s" TMPDIR=%[1]s/tmp
`

const sshStart = `ip link set lo up
mkdir /run/sshd tmp
mount -t tmpfs tmpfs /var/log # sshd records logins there
for key in host id; do ssh-keygen -q -t ed25519 -N '' -C '' -f $key; done
sshd -t -f sshd_config
`

// SSH starts an sshd.
func SSH(t T, options SSHOptions) *SSHServer {
	t.Helper()
	require(t, "sshd", "ssh", "scp", "ssh-keygen")
	b := newBox(t, "--net")
	path := strings.Join(slices.Concat(options.Path, []string{systemPath}), ":")
	b.write("sshd_config", fmt.Sprintf(sshdConfig, b.dir, path), 0o600)
	// A login shell would otherwise keep the PATH of /etc/profile.
	b.write("home/.profile", "PATH='"+strings.ReplaceAll(path, "'", `'\''`)+"'\n", 0o644)
	if options.Chatter != "" {
		b.write("chatter", options.Chatter, 0o644)
		b.write("home/.bashrc", "cat "+b.path("chatter")+"\n", 0o644)
	}
	b.start(sshStart)

	d := startInetd(t, append(b.entry(), find("sshd"), "-i", "-f", b.path("sshd_config"), "-E", b.path("sshd.log")))
	s := &SSHServer{
		Env:     []string{"PATH=" + b.path("bin") + ":" + systemPath},
		Bin:     b.path("bin"),
		Config:  b.path("ssh_config"),
		Host:    "far",
		Address: fmt.Sprintf("root@127.0.0.1:%d", d.port),
		Port:    d.port,
		Home:    b.path("home"),
		TempDir: b.path("tmp"),
		t:       t,
		inetd:   d,
	}
	hostKey, err := os.ReadFile(b.path("host.pub"))
	check(t, err)
	b.write("known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s", s.Port, hostKey), 0o644)
	b.write("ssh_config", fmt.Sprintf(sshConfig, b.dir, s.Host, s.Port), 0o644)
	for _, name := range []string{"ssh", "scp"} {
		// Of several -F the last counts. A child writes the script, because a file
		// that this process had open during another test's fork cannot be run.
		script := fmt.Sprintf("#!/bin/sh\nexec %s -F %s \"$@\"\n", find(name), s.Config)
		b.write(name+".sh", script, 0o644)
		mustOutput(t, nil, find("install"), "-D", b.path(name+".sh"), b.path("bin/"+name))
	}
	return s
}

// Run runs a shell command on the far side and returns its trimmed stdout,
// chatter included. It fails the test if the command fails.
func (s *SSHServer) Run(command string) string {
	s.t.Helper()
	return mustOutput(s.t, s.Env, s.Bin+"/ssh", "-o", "BatchMode=yes", s.Host, command)
}

// Cut drops every connection, at both ends and without a word of SSH. It kills
// no far process, and new connections work.
func (s *SSHServer) Cut() { s.inetd.cut() }

// Down is [SSHServer.Cut], after which connections are refused until Up.
func (s *SSHServer) Down() { s.inetd.shut() }

// Up undoes [SSHServer.Down].
func (s *SSHServer) Up() {
	s.t.Helper()
	check(s.t, s.inetd.open())
}
