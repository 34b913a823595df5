package cluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"sync"
	"syscall"
)

// An inetd listens on the test's loopback and, like its namesake, hands each connection to a program in a box. No byte passes
// through this process.
type inetd struct {
	port    int
	nsenter []string

	mu       sync.Mutex
	listener net.Listener // nil while shut
	conns    map[*net.TCPConn]bool
}

func startInetd(t T, nsenter []string) *inetd {
	t.Helper()
	d := &inetd{port: freePort(t), nsenter: nsenter, conns: map[*net.TCPConn]bool{}}
	check(t, d.open())
	t.Cleanup(d.shut)
	return d
}

func (d *inetd) open() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.listener != nil {
		return nil
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", d.port))
	if err != nil {
		return err
	}
	d.listener = listener
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go d.serve(conn.(*net.TCPConn))
		}
	}()
	return nil
}

func (d *inetd) serve(conn *net.TCPConn) {
	defer conn.Close()
	if cmd := d.admit(conn); cmd != nil {
		_ = cmd.Wait() // the client sees how it went
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.conns, conn)
}

// admit holds the lock so that no program starts once the inetd is shut.
func (d *inetd) admit(conn *net.TCPConn) *exec.Cmd {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.listener == nil {
		return nil
	}
	socket, err := conn.File()
	if err != nil {
		return nil
	}
	defer socket.Close()
	cmd := exec.Command(find("nsenter"), d.nsenter...)
	cmd.Env = []string{"PATH=" + systemPath}
	cmd.Stdin, cmd.Stdout = socket, socket
	if cmd.Start() != nil {
		return nil
	}
	d.conns[conn] = true
	return cmd
}

func (d *inetd) cut() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for conn := range d.conns {
		// Unlike Close, these act on the program's copy of the socket too.
		_ = conn.CloseWrite()
		_ = conn.CloseRead()
	}
}

func (d *inetd) shut() {
	d.mu.Lock()
	if d.listener != nil {
		d.listener.Close()
		d.listener = nil
	}
	d.mu.Unlock()
	d.cut()
}

var portsGiven sync.Map

// freePort returns a port that stays free while nothing listens on it: it is
// below those that the kernel hands out, and is returned only once.
func freePort(t T) int {
	t.Helper()
	for range 100 {
		port := 10000 + rand.IntN(20000)
		if _, given := portsGiven.LoadOrStore(port, true); !given && canListen(port) {
			return port
		}
	}
	t.Fatalf("cluster: no port is free")
	return 0
}

// canListen reports whether port is free. It holds off forks meanwhile, since a child's copy of the socket would keep the port.
func canListen(port int) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(socket)
	return syscall.Bind(socket, &syscall.SockaddrInet4{Port: port}) == nil
}
