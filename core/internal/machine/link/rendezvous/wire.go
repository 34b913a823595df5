// Package rendezvous joins two machines that can both reach a broker: directly if they can, and else through it.
// It neither encrypts nor authenticates; package seal does both, over what this one returns.
//
// The talk with the broker is four lines:
//
//	guest:  hmz-meet/1 ROLE MEETING
//	broker: met ADDRESS MILLISECONDS NONCE   the other's address, and how long to try it; or "alone", or "full"
//	guest:  direct | relay                   whether it got through
//	broker: direct | relay                   direct if both did; after relay come the other's bytes
//
// Each guest dials the other from the port that the broker saw. After three failures, two hosts try that only at
// every 16th meeting. The broker holds no secret, so anyone who can reach it can relay through it: up to 128
// connections from one host and 2,048 in all, each until it is silent for 2 minutes.
package rendezvous

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

const (
	greeting         = "hmz-meet/1"
	caller, server   = "call", "serve"
	direct, relay    = "direct", "relay"
	met, alone, full = "met", "alone", "full"

	longestLine = 200
	patience    = 10 * time.Second // how long to wait for a line that is due at once
	longestWait = 2 * time.Minute  // how long to wait for the other guest, or for a relayed byte

	// LongestPunching bounds the try at a direct connection.
	LongestPunching = time.Minute
)

var errGarbled = errors.New("it does not speak as hmz's rendezvous does")

// readLine reads one byte at a time, so that it takes none of the relayed bytes that may follow the line.
func readLine(r io.Reader) (string, error) {
	line := make([]byte, longestLine)
	for i := range line {
		if _, err := io.ReadFull(r, line[i:i+1]); err != nil {
			return "", err
		} else if line[i] == '\n' {
			return string(line[:i]), nil
		}
	}
	return "", errGarbled
}

// An introduction tells one guest of the other.
type introduction struct {
	address  netip.AddrPort
	punching time.Duration
	nonce    string
}

func (i introduction) String() string {
	return fmt.Sprint(met, " ", i.address, " ", i.punching.Milliseconds(), " ", i.nonce)
}

func parseIntroduction(line string) (introduction, error) {
	words := strings.Split(line, " ")
	if len(words) != 4 || words[0] != met {
		return introduction{}, errGarbled
	}
	address, badAddress := netip.ParseAddrPort(words[1])
	milliseconds, badTime := strconv.ParseUint(words[2], 10, 32)
	if badAddress != nil || badTime != nil {
		return introduction{}, errGarbled
	}
	return introduction{address, min(time.Duration(milliseconds)*time.Millisecond, LongestPunching), words[3]}, nil
}
