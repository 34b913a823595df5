package fence

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A Listener is a socket that listens on an offline fence's private loopback. The host accepts its
// connections from outside the fence.
type Listener struct {
	// To is the address on the host's loopback that it forwards to. It is "" for the proxy's listener.
	To   string
	IP   []byte // 4 or 16 bytes
	Port int
	FD   int `json:"-"`
}

// openListeners brings the private loopback up, and opens the wanted listeners and one for the proxy.
// It also returns the proxy's address.
func openListeners(wanted []Listener) (listeners []Listener, proxy string, err error) {
	if err := raiseLoopback(); err != nil {
		return nil, "", fmt.Errorf("raising the loopback: %w", err)
	}
	for _, listener := range append(wanted, Listener{IP: []byte{127, 0, 0, 1}}) {
		if err := listener.listen(); err != nil {
			return nil, "", fmt.Errorf("listening on port %d of the loopback: %w", listener.Port, err)
		}
		listeners = append(listeners, listener)
	}
	return listeners, fmt.Sprint("127.0.0.1:", listeners[len(wanted)].Port), nil
}

func (l *Listener) listen() (err error) {
	family, address := unix.AF_INET, unix.Sockaddr(&unix.SockaddrInet4{Addr: [4]byte(l.IP), Port: l.Port})
	if len(l.IP) > 4 {
		family, address = unix.AF_INET6, &unix.SockaddrInet6{Addr: [16]byte(l.IP), Port: l.Port}
	}
	if l.FD, err = unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err != nil {
		return err
	}
	if err := unix.Bind(l.FD, address); err != nil {
		return err
	}
	address, _ = unix.Getsockname(l.FD)
	if bound, ok := address.(*unix.SockaddrInet4); ok {
		l.Port = bound.Port
	}
	return unix.Listen(l.FD, unix.SOMAXCONN)
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// socketsOutside returns the unix sockets that are now bound outside the writable paths. Before ABI 9
// Landlock lets a process connect to any socket, so the fence covers each of these with a mount.
func socketsOutside(policy Policy) (paths []string, err error) {
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(table)) {
		if _, path, named := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); named {
			paths = append(paths, "/"+path)
		}
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	for i := range paths {
		paths[i] = Resolved(paths[i])
	}
	policy.Rules = policy.changes()
	return slices.DeleteFunc(paths, func(path string) bool { return policy.RuleFor(path).Access == Write }), nil
}

// readsInLayer reports whether a read-only folder lies inside a layered one. Landlock's rights for the
// outer folder, such as connecting to a socket, then apply in the inner one too.
func (p Policy) readsInLayer() bool {
	for _, outer := range p.Rules {
		inside := func(rule Rule) bool { return rule.Access == Read && !rule.Hardening && Within(rule.Path, outer.Path) }
		if outer.Access == Layered && slices.ContainsFunc(p.Rules, inside) {
			return true
		}
	}
	return false
}

func coverSockets(paths []string) error {
	for _, path := range paths {
		if info, err := os.Lstat(path); err != nil || info.Mode().Type() != os.ModeSocket {
			continue
		}
		if err := bind(os.DevNull, path, unopenable); err != nil && !absent(err) {
			return fmt.Errorf("covering %s: %w", path, err)
		}
	}
	return nil
}
