package rendezvous

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"
)

// A broker knows no secret, so it must accept anybody's connections. These limits bound what they can cost.
const (
	mostGuests, mostFromOneHost = 2048, 128
	mostPairsRemembered         = 4096
)

type broker struct {
	punching time.Duration
	log      *slog.Logger

	mu       sync.Mutex
	guests   int
	from     map[netip.Addr]int
	rooms    map[string]*room
	failures map[[2]netip.Addr]int // for each pair of hosts, the meetings since they last connected directly
}

// A room is where the guests of one meeting wait. A caller sends itself on callers, and a server receives it.
type room struct {
	callers chan *guest
	present int
}

// A guest is a connection to the broker, from a caller or a server.
type guest struct {
	net.Conn
	address netip.AddrPort
	result  chan string   // the guest's second line, or "" if it has hung up
	done    chan struct{} // closed when a caller's meeting is over
}

// Broker introduces guests to each other until ctx ends. punching is how long they may try to connect directly.
func Broker(ctx context.Context, listener net.Listener, punching time.Duration, log *slog.Logger) {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	b := &broker{punching: punching, log: log, from: map[netip.Addr]int{}, rooms: map[string]*room{}, failures: map[[2]netip.Addr]int{}}
	var guests sync.WaitGroup
	defer guests.Wait()
	for {
		c, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			log.Warn("cannot take a connection", "cause", err)
			time.Sleep(time.Second)
			continue
		}
		guests.Go(func() {
			defer c.Close()
			defer context.AfterFunc(ctx, func() { c.Close() })()
			b.receive(&guest{c, addressOf(c), make(chan string, 1), make(chan struct{})})
		})
	}
}

func addressOf(c net.Conn) netip.AddrPort {
	address, _ := netip.ParseAddrPort(c.RemoteAddr().String())
	return address
}

// say sends a line. A failure shows when the guest's next line is read.
func (g *guest) say(line any) { _, _ = fmt.Fprintln(g, line) }

func (b *broker) receive(g *guest) {
	defer b.count(g.address.Addr(), -1)
	if !b.count(g.address.Addr(), 1) {
		g.say(full)
		return
	}
	_ = g.SetDeadline(time.Now().Add(patience))
	line, _ := readLine(g)
	words := strings.Split(line, " ")
	if len(words) != 3 || words[0] != greeting || words[1] != caller && words[1] != server {
		b.log.Debug("dropped a stranger", "from", g.address)
		return
	}
	b.log.Debug("waiting", "from", g.address, "to", words[1])
	_ = g.SetDeadline(time.Now().Add(longestWait + b.punching + patience))
	go func() {
		result, _ := readLine(g)
		g.result <- result
	}()
	callers := b.occupy(words[2], 1)
	defer b.occupy(words[2], -1)
	var offer, take chan *guest // the one that stays nil is never selected
	if words[1] == server {
		take = callers
	} else {
		offer = callers
	}
	select {
	case offer <- g:
		<-g.done
	case other := <-take:
		defer close(other.done)
		b.join(other, g)
	case <-g.result:
	case <-time.After(longestWait):
		g.say(alone)
	}
}

// count notes that a guest has come or gone, and reports whether there is room.
func (b *broker) count(host netip.Addr, change int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.guests += change
	b.from[host] += change
	if b.from[host] == 0 {
		delete(b.from, host)
	}
	return b.guests <= mostGuests && b.from[host] <= mostFromOneHost
}

// occupy notes that a guest has entered or left a meeting's room, and returns the room's channel.
func (b *broker) occupy(meeting string, change int) chan *guest {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.rooms[meeting]
	if r == nil {
		r = &room{callers: make(chan *guest)}
		b.rooms[meeting] = r
	}
	r.present += change
	if r.present == 0 {
		delete(b.rooms, meeting)
	}
	return r.callers
}

// allow returns how long two hosts may try to connect directly. After three failures, they try only at
// every 16th meeting.
func (b *broker) allow(hosts [2]netip.Addr) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.failures) >= mostPairsRemembered {
		clear(b.failures)
	}
	b.failures[hosts]++
	if b.failures[hosts] > 3 && b.failures[hosts]%16 != 0 {
		return 0
	}
	return b.punching
}

// join introduces two guests, and relays between them unless both got through directly.
func (b *broker) join(calling, serving *guest) {
	hosts := [2]netip.Addr{calling.address.Addr(), serving.address.Addr()}
	punching, nonce := b.allow(hosts), rand.Text()
	calling.say(introduction{serving.address, punching, nonce})
	serving.say(introduction{calling.address, punching, nonce})
	first, second := <-calling.result, <-serving.result
	if first == "" || second == "" {
		return
	}
	way := relay
	if first == direct && second == direct {
		way = direct
		b.mu.Lock()
		delete(b.failures, hosts)
		b.mu.Unlock()
	}
	b.log.Info("joined", "caller", calling.address, "server", serving.address, "way", way)
	calling.say(way)
	serving.say(way)
	if way == relay {
		go pass(calling, serving)
		pass(serving, calling)
	}
}

// pass copies until either guest hangs up or falls silent. A live link is never silent, since it sends keep-alives.
func pass(from, to *guest) {
	defer to.Close()
	_, _ = io.Copy(timedConn{to}, timedConn{from})
}

// A timedConn fails when a read or a write takes longer than longestWait.
type timedConn struct{ conn net.Conn }

func (l timedConn) Read(buffer []byte) (int, error) {
	_ = l.conn.SetReadDeadline(time.Now().Add(longestWait))
	return l.conn.Read(buffer)
}

func (l timedConn) Write(data []byte) (int, error) {
	_ = l.conn.SetWriteDeadline(time.Now().Add(longestWait))
	return l.conn.Write(data)
}
