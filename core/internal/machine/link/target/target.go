// Package target reads the spellings of a machine that `hmz internal anchor` takes, and links to one.
//
//	local[:DIR]                                a child process, with DIR as the workspace
//	ssh://[USER@]HOST[:PORT][?KEY=VALUE&...]   ssh, with each pair as -o, and F as -F
//	docker://CONTAINER[?user=USER][@ENDPOINT]  docker exec; the endpoint is as in a runtime
//	apple-container://CONTAINER                container exec
//	slurm://JOBID                              srun --overlap, in a job that is running
//	tcp://HOST:PORT                            a `serve --listen` that is running
//	peer://[TICKET@][HOST:PORT]                a `serve --peer` that waits at a broker
//
// hmz copies itself to an ssh host, a container or a job. The last two targets need an hmz of the same build there.
//
// # Serving
//
//	export HUMANIZE_TOKEN=$(openssl rand -hex 16)
//	hmz internal anchor serve --export /work:/srv/app --listen 0.0.0.0:7070
//
// The token gives a shell as the serving user. --export confines file requests but not commands, and the caller
// chooses the fence. A caller names an export by its virtual path, and programs see the real one. All that a
// connection started ends with it, or after a minute's silence.
//
// The token must be random, because a false server can test guesses against a caller's proof offline, as a broker can
// against a meeting's name. A ticket of fewer than 16 characters is refused. Without a token a listener takes only
// the loopback, where both ends use a random one from the file anchor.token. Through a tunnel, set a token.
// A connection has 10 s to prove itself, and of more than 64 that have not, the oldest is dropped.
//
// # Meeting at a broker
//
//	export HUMANIZE_RENDEZVOUS=broker.example HUMANIZE_RENDEZVOUS_PORT=7000  # on all three
//	export HUMANIZE_TOKEN=...                                                # on the two ends only
//	hmz internal anchor rendezvous --listen 0.0.0.0:7000                     # the broker
//	hmz internal anchor serve --export /srv/app --peer broker.example:7000   # the target
//	hmz internal anchor --target peer:// --workspace /srv/app make test      # the caller
//
// A caller waits 2 minutes for the other end, which is also how a wrong ticket shows. A server waits for good, and
// dials again if it loses the broker. A flow's run needs no broker, since it has a link to each machine.
package target

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/backend"
	"hmz.local/core/internal/machine/link"
	"hmz.local/core/internal/machine/link/rendezvous"
	"hmz.local/core/internal/machine/link/seal"
)

// Spellings lists the targets.
const Spellings = "local[:DIR], ssh://HOST, docker://CONTAINER[@ENDPOINT], apple-container://CONTAINER, slurm://JOBID, tcp://HOST:PORT or peer://TICKET@HOST:PORT"

// Options supply what a target's spelling leaves out.
type Options struct {
	User          *settings.Settings
	Token, Broker string
	Log           *slog.Logger
}

// A Target is a machine to link to.
type Target struct {
	Scheme string
	Name   string // its spelling, less any secret
	Dir    string // the DIR of local:DIR, or ""
	Dial   func(ctx context.Context) (*link.Link, error)
}

// Parse reads a target's spelling, without connecting to it. Its errors quote no part of text that could be a secret.
func Parse(text string, o Options) (t Target, err error) {
	if dir, isLocal := strings.CutPrefix(text, "local:"); isLocal || text == "local" {
		t = Target{Scheme: "local", Name: "local", Dial: func(ctx context.Context) (*link.Link, error) { return link.Child(ctx, "local") }}
		if isLocal {
			t.Dir, err = filepath.Abs(dir)
		}
		return t, err
	}
	scheme, rest, _ := strings.Cut(text, "://")
	t = Target{Scheme: scheme, Name: text}
	switch scheme {
	case "tcp":
		host, port, _ := net.SplitHostPort(rest)
		if host == "" || strings.Contains(host, "@") || !isPort(port) {
			return t, errors.New("write tcp://HOST:PORT, and put the token in HUMANIZE_TOKEN")
		}
		t.Dial = func(ctx context.Context) (*link.Link, error) {
			key, err := keyOf(o.Token)
			if err != nil {
				return nil, err
			}
			return link.Call(ctx, link.TCP(rest), key, t.Name)
		}
		return t, nil
	case "peer":
		meeting, key, err := o.meeting(rest)
		t.Name = "peer://" + meeting.Broker + "/" + meeting.Name
		t.Dial = func(ctx context.Context) (*link.Link, error) { return link.Call(ctx, meeting.Call, key, t.Name) }
		return t, err
	case backend.SSH, backend.Docker, backend.Slurm, backend.AppleContainer:
		lease, err := o.leaser(scheme, rest)
		t.Dial = func(ctx context.Context) (*link.Link, error) {
			leased, err := lease(ctx)
			if err != nil {
				return nil, err
			}
			return link.Dial(ctx, leased, rand.Text()) // the lease is of a machine that runs already, so it needs no release
		}
		return t, err
	}
	return t, errors.New("write " + Spellings)
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// leaser returns a function that leases the running machine which scheme://rest names.
func (o Options) leaser(scheme, rest string) (lease func(context.Context) (backend.Lease, error), err error) {
	var endpoint string
	if scheme == backend.Docker {
		rest, endpoint, _ = strings.Cut(rest, "@")
	}
	name, query, _ := strings.Cut(rest, "?")
	keys, err := url.ParseQuery(query)
	if err != nil {
		return nil, errors.New("after ? write KEY=VALUE&KEY=VALUE, with %-escapes")
	}
	acquire := func(rt settings.Runtime) func(context.Context) (backend.Lease, error) {
		return func(ctx context.Context) (backend.Lease, error) {
			return backend.Acquire(ctx, o.User, rt, backend.Want{})
		}
	}
	switch {
	case scheme == backend.SSH:
		rt, err := sshRuntime(name, keys)
		return acquire(rt), err
	case scheme == backend.Slurm:
		if _, err := strconv.ParseUint(strings.NewReplacer("_", "", "+", "").Replace(name), 10, 64); err != nil {
			return nil, errors.New("write slurm://JOBID, with the number of a running job")
		}
		lease = func(context.Context) (backend.Lease, error) { return backend.JoinJob(name), nil }
	case !paths.IsName(name):
		return nil, fmt.Errorf("write %s://CONTAINER, with the name of a running container", scheme)
	case scheme == backend.Docker:
		lease = acquire(backend.BorrowedContainer(endpoint, name, keys.Get("user")))
		keys.Del("user")
	default:
		lease = func(context.Context) (backend.Lease, error) { return backend.JoinAppleContainer(name), nil }
	}
	for key := range keys {
		if key == "python" {
			return nil, errors.New("?python: hmz needs no Python there; remove it")
		}
		return nil, fmt.Errorf("?%.40s: no such key is known; only ssh takes any, and docker takes user", key)
	}
	return lease, nil
}

func sshRuntime(destination string, keys url.Values) (settings.Runtime, error) {
	options := map[string]string{}
	var repeated error
	for key, values := range keys {
		if len(values) > 1 {
			repeated = fmt.Errorf("?%.40s is given twice; put both in a file, and name that with ?F=", key)
		} else if key != "F" {
			options[key] = values[0]
		}
	}
	rt, err := backend.SSHHost(destination, keys.Get("F"), options)
	return rt, cmp.Or(err, repeated)
}

// ownToken returns this user's token for this machine, which is used when none was given. Other users
// cannot read its file, and no fence shows it.
func ownToken() (string, error) {
	dir, err := paths.Machine()
	if err != nil {
		return "", err
	}
	name := filepath.Join(dir, "anchor.token")
	if token, err := os.ReadFile(name); err == nil {
		return string(token), nil
	}
	draft := name + "." + rand.Text()
	defer os.Remove(draft)
	if err := os.WriteFile(draft, []byte(rand.Text()), 0o600); err != nil {
		return "", err
	}
	_ = os.Link(draft, name) // if two processes race, the first one's token is kept
	token, err := os.ReadFile(name)
	return string(token), err
}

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
