package fence

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// A Door is a socket that listens on an offline fence's loopback, and that the
// host answers from outside.
type Door struct {
	// To is the address on the host's loopback that it stands for. The proxy's has none.
	To   string
	IP   []byte // 4 or 16 bytes
	Port int
	FD   int `json:"-"`
}

// openDoors raises the private loopback, and opens the wanted doors and then the
// proxy's, whose address it returns too.
func openDoors(wanted []Door) (doors []Door, proxy string, err error) {
	if err := raiseLoopback(); err != nil {
		return nil, "", fmt.Errorf("raising the loopback: %w", err)
	}
	for _, door := range append(wanted, Door{IP: []byte{127, 0, 0, 1}}) {
		if err := door.listen(); err != nil {
			return nil, "", fmt.Errorf("listening on port %d of the loopback: %w", door.Port, err)
		}
		doors = append(doors, door)
	}
	return doors, fmt.Sprint("127.0.0.1:", doors[len(wanted)].Port), nil
}

func (d *Door) listen() (err error) {
	family, address := unix.AF_INET, unix.Sockaddr(&unix.SockaddrInet4{Addr: [4]byte(d.IP), Port: d.Port})
	if len(d.IP) > 4 {
		family, address = unix.AF_INET6, &unix.SockaddrInet6{Addr: [16]byte(d.IP), Port: d.Port}
	}
	if d.FD, err = unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err != nil {
		return err
	}
	if err := unix.Bind(d.FD, address); err != nil {
		return err
	}
	address, _ = unix.Getsockname(d.FD)
	if bound, ok := address.(*unix.SockaddrInet4); ok {
		d.Port = bound.Port
	}
	return unix.Listen(d.FD, unix.SOMAXCONN)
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
