package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"

	"hmz.local/core/internal/machine/link/rendezvous"
	"hmz.local/core/internal/machine/link/seal"
)

// shortestTicket is the least length at which a broker cannot guess a ticket from the meeting's name.
const shortestTicket = 16

// An Opener starts to listen.
type Opener func(ctx context.Context) (net.Listener, error)

// ErrNoToken refuses a listener that other machines could reach.
var ErrNoToken = errors.New("cannot listen on a non-loopback address without --token")

func keyOf(token string) (key seal.Key, err error) {
	if token == "" {
		token, err = ownToken()
	}
	return seal.NewKey(token), err
}

func split(text, defaultHost string) (host, port string, err error) {
	if isPort(text) {
		return defaultHost, text, nil
	}
	host, port, _ = net.SplitHostPort(text)
	if !isPort(port) || strings.Contains(host, "@") {
		err = errors.New("write [HOST:]PORT, with a port from 0 to 65535")
	}
	return host, port, err
}

func listenAt(host, port string) Opener {
	return func(ctx context.Context) (net.Listener, error) {
		return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	}
}

// Port reads the [HOST:]PORT of `serve --listen`.
func (o Options) Port(text string) (Opener, seal.Key, error) {
	host, port, err := split(text, "127.0.0.1")
	if err != nil {
		return nil, seal.Key{}, err
	}
	if host == "localhost" {
		host = "127.0.0.1" // a name is not trusted to be the loopback
	}
	if address, _ := netip.ParseAddr(host); o.Token == "" && !address.IsLoopback() {
		return nil, seal.Key{}, ErrNoToken
	}
	key, err := keyOf(o.Token)
	return listenAt(host, port), key, err
}

// Peer reads the TICKET@HOST:PORT of `serve --peer`.
func (o Options) Peer(text string) (Opener, seal.Key, error) {
	meeting, key, err := o.meeting(strings.TrimPrefix(text, "peer://"))
	return meeting.Listen, key, err
}

// meeting reads [TICKET@]HOST:PORT. It takes a single word for a ticket and not for a host, so that a
// ticket is never sent to a name server.
func (o Options) meeting(text string) (m rendezvous.Meeting, key seal.Key, err error) {
	ticket, broker := text, ""
	if at := strings.LastIndex(text, "@"); at >= 0 {
		ticket, broker = text[:at], text[at+1:]
	} else if strings.Contains(text, ":") {
		ticket, broker = "", text
	}
	ticket = cmp.Or(ticket, o.Token)
	if len(ticket) < shortestTicket {
		return m, key, fmt.Errorf("a ticket has at least %d random characters; put one in HUMANIZE_TOKEN, as from `openssl rand -hex 16`", shortestTicket)
	}
	host, port, err := brokerAt(cmp.Or(broker, o.Broker))
	if err == nil && port == "0" {
		err = errors.New("the broker's port is missing; write HOST:PORT, or set HUMANIZE_RENDEZVOUS_PORT")
	}
	if err != nil {
		return m, key, err
	}
	if host == "" {
		host, _, _ = brokerAt("")
	}
	if host == "" {
		host = outwardAddress()
	}
	key = seal.NewKey(ticket)
	return rendezvous.Meeting{Broker: net.JoinHostPort(host, port), Name: key.Meeting(), Log: o.Log}, key, nil
}

// brokerAt splits HOST[:PORT], and takes what is missing from HUMANIZE_RENDEZVOUS and HUMANIZE_RENDEZVOUS_PORT.
func brokerAt(text string) (host, port string, err error) {
	text = cmp.Or(text, os.Getenv("HUMANIZE_RENDEZVOUS"))
	if host, port, err = net.SplitHostPort(text); err != nil {
		host, port = strings.Trim(text, "[]"), cmp.Or(os.Getenv("HUMANIZE_RENDEZVOUS_PORT"), "0")
	}
	if !isPort(port) {
		return "", "", errors.New("the broker's port, as in HUMANIZE_RENDEZVOUS_PORT, is a number from 0 to 65535")
	}
	return host, port, nil
}

// Rendezvous reads the [HOST:]PORT of `rendezvous --listen`, which may be "", and returns the host to advertise.
func Rendezvous(listen string) (open Opener, advertised string, err error) {
	advertised, port, err := brokerAt("")
	host := advertised
	if err == nil && listen != "" {
		host, port, err = split(listen, advertised)
	}
	if err != nil {
		return nil, "", err
	}
	if address, _ := netip.ParseAddr(host); advertised == "" && !address.IsUnspecified() {
		advertised = host
	}
	if advertised == "" {
		advertised = outwardAddress()
	}
	if listen == "" || isPort(listen) {
		host = advertised
	}
	return listenAt(host, port), advertised, nil
}

// outwardAddress returns this machine's address on its default route. It asks the kernel for a route
// to an address that is reserved for documentation, and sends nothing.
func outwardAddress() string {
	probe, err := net.DialUDP("udp4", nil, &net.UDPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 9})
	if err != nil {
		return "127.0.0.1"
	}
	defer probe.Close()
	return probe.LocalAddr().(*net.UDPAddr).IP.String()
}
