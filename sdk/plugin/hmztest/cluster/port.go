package cluster

import (
	"math/rand/v2"
	"sync"
	"syscall"
)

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
