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

// shortestTicket keeps a broker from guessing a ticket from its meeting's name.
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
	if host, port, _ = net.SplitHostPort(text); !isPort(port) || strings.Contains(host, "@") {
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
	if host == "localhost" {
		host = "127.0.0.1" // a name is not trusted to be the loopback
	}
	if address, _ := netip.ParseAddr(host); err != nil || o.Token == "" && !address.IsLoopback() {
		return nil, seal.Key{}, cmp.Or(err, ErrNoToken)
	}
	key, err := keyOf(o.Token)
	return listenAt(host, port), key, err
}

// Peer reads the TICKET@HOST:PORT of `serve --peer`.
func (o Options) Peer(text string) (Opener, seal.Key, error) {
	meeting, key, err := o.meeting(strings.TrimPrefix(text, "peer://"))
	return meeting.Listen, key, err
}

// meeting takes a lone word for a ticket, which must not go to a name server.
func (o Options) meeting(text string) (m rendezvous.Meeting, key seal.Key, err error) {
	ticket, broker := text, ""
	if at := strings.LastIndex(text, "@"); at >= 0 {
		ticket, broker = text[:at], text[at+1:]
	} else if strings.Contains(text, ":") {
		ticket, broker = "", text
	}
	if ticket = cmp.Or(ticket, o.Token); len(ticket) < shortestTicket {
		return m, key, fmt.Errorf("a ticket has at least %d random characters; put one in HUMANIZE_TOKEN, as from `openssl rand -hex 16`", shortestTicket)
	}
	host, port, err := brokerAt(cmp.Or(broker, o.Broker))
	if err == nil && port == "0" {
		err = errors.New("the broker's port is missing; write HOST:PORT, or set HUMANIZE_RENDEZVOUS_PORT")
	}
	if err != nil {
		return m, key, err
	}
	if usual, _, _ := brokerAt(""); host == "" {
		host = usual
	}
	if host == "" {
		host = outwardAddress()
	}
	key = seal.NewKey(ticket)
	return rendezvous.Meeting{Broker: net.JoinHostPort(host, port), Name: key.Meeting(), Log: o.Log}, key, nil
}

// brokerAt completes HOST[:PORT], or "", from the variables.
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

// outwardAddress asks the kernel for its route to an address that is kept for documentation. Nothing is sent.
func outwardAddress() string {
	probe, err := net.DialUDP("udp4", nil, &net.UDPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 9})
	if err != nil {
		return "127.0.0.1"
	}
	defer probe.Close()
	return probe.LocalAddr().(*net.UDPAddr).IP.String()
}
