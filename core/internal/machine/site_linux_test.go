package machine

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// use builds the test's fences from means, or skips it if this machine has less.
func use(t *testing.T, means fence.Features) {
	has := fence.Probe()
	if means.Namespaces && !has.Namespaces || means.Landlock > has.Landlock || !means.Namespaces && means.Landlock == 0 {
		if os.Getenv("CI") != "" && (!has.Namespaces || has.Landlock == 0) {
			t.Fatal(has.Fix)
		}
		t.Skip(has.Fix)
	}
	probe = func() fence.Features { return means }
	t.Cleanup(func() { probe = fence.Probe })
}

func needNamespaces(t *testing.T) {
	means := fence.Probe()
	means.Namespaces = true
	use(t, means)
}

// eachMeans runs test with and without namespaces, on each Landlock that differs.
func eachMeans(t *testing.T, test func(*testing.T, fence.Features)) {
	for namespaces, abis := range map[bool][]int{true: {0, 4, 6, 9}, false: {1, 4, 6, 9}} {
		for _, abi := range abis {
			t.Run(fmt.Sprintf("namespaces=%t,landlock=%d", namespaces, abi), func(t *testing.T) {
				means := fence.Features{Namespaces: namespaces, Landlock: abi, Seccomp: true}
				use(t, means)
				test(t, means)
			})
		}
	}
}

// A site is a workspace among other files and sockets, with a command fenced into it.
type site struct{ Command }

func newSite(t *testing.T) site {
	root, err := os.MkdirTemp("/tmp", "site") // short, for unix sockets
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(root) })
	for _, name := range []string{
		"open/file", "token", "keys/secret", "keys/public", "keys/clone/file", "scratch/file", "bin/file",
		"work/.git/config", "work/.git/hooks/sample", "work/private/secret", "work/sub/deep/settings",
	} {
		path := filepath.Join(root, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(name+"\n"), 0o644)))
	}
	self, err := os.Executable()
	must(t, errors.Join(err, os.Symlink(self, root+"/bin/try")))
	for _, address := range []string{root + "/open/host.sock", root + "/work/own.sock", "@" + root + "/work"} {
		listener, err := net.Listen("unix", address)
		must(t, err)
		t.Cleanup(func() { listener.Close() })
	}
	policy := fence.Policy{Online: true, Scratch: root + "/scratch", Rules: []fence.Rule{{Path: "/", Access: fence.Read}}}
	for name, access := range map[string]fence.Access{
		"token": fence.Hidden, "keys": fence.Hidden, "keys/public": fence.Read, "keys/clone": fence.Write, "missing": fence.Hidden,
		"work": fence.Write, "work/.git/config": fence.Read, "work/.git/hooks": fence.Read, "work/private": fence.Hidden,
		"work/sub/deep/settings": fence.Read, "work/missing": fence.Read,
	} {
		policy.Rules = append(policy.Rules, fence.Rule{Path: root + "/" + name, Access: access, Hardening: true})
	}
	env := []string{"PATH=" + root + "/bin:/usr/bin:/bin", fmt.Sprint("OUTSIDER=", os.Getpid()), "GORACE=atexit_sleep_ms=0"}
	return site{Command{Dir: root + "/work", Env: env, Fence: &policy}}
}

func (s site) run(t *testing.T, script string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	s.Argv, s.Stderr = []string{"sh", "-c", script}, &stderr
	status, err := Run(t.Context(), Local{Held: os.Stdin}, s.Command, &stdout)
	if t.Log(&stderr); status != 0 || err != nil {
		t.Fatalf("status %d, %v", status, err)
	}
	return stdout.String()
}

// Under the name try, the test binary does what a shell cannot.
func init() {
	if filepath.Base(os.Args[0]) != "try" {
		return
	}
	if err := try(os.Args[1], os.Args[len(os.Args)-1]); err != nil {
		fmt.Fprintln(os.Stderr, os.Args, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

func try(action, target string) error {
	switch action {
	case "rename":
		return os.Rename(os.Args[2], target)
	case "truncate":
		return os.Truncate(target, 0)
	case "open-truncating":
		_, err := os.OpenFile(target, os.O_RDONLY|os.O_TRUNC, 0)
		return err
	case "dial", "stay":
		connection, err := net.Dial("unix", target)
		if err == nil && action == "stay" {
			_, err = io.Copy(io.Discard, connection)
		}
		return err
	case "get":
		return get(target, nil)
	case "proxy":
		return get(target, func(*http.Request) (*url.URL, error) { return url.Parse(os.Getenv("HTTP_PROXY")) })
	case "listen":
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err == nil {
			_, err = net.Dial("tcp", listener.Addr().String())
		}
		return err
	}
	return useOwnTerminal(action == "type")
}

func get(address string, proxy func(*http.Request) (*url.URL, error)) error {
	response, err := (&http.Client{Transport: &http.Transport{Proxy: proxy}}).Get("http://" + address)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

// useOwnTerminal makes a terminal and takes control of it, as TIOCSTI requires.
func useOwnTerminal(typeInto bool) error {
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR, 0)
	if err != nil {
		return err
	}
	number, err := unix.IoctlGetInt(master, unix.TIOCGPTN)
	_, noSession := unix.Setsid()
	if err := errors.Join(err, noSession, unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)); err != nil {
		return err
	}
	terminal, err := unix.Open(fmt.Sprint("/dev/pts/", number), unix.O_RDWR, 0)
	if err != nil || !typeInto {
		return err
	}
	key := byte('x')
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(terminal), unix.TIOCSTI, uintptr(unsafe.Pointer(&key))); errno == unix.EPERM {
		return errno // any other answer is the kernel's own, past the fence
	}
	return nil
}
