package rendezvous

import (
	"net/netip"
	"slices"
	"testing"
	"time"
)

func TestHostsThatKeepFailingAreRarelyTried(t *testing.T) {
	b := &broker{punching: time.Second, failures: map[[2]netip.Addr]int{}}
	var tried []int
	for meeting := 1; meeting <= 33; meeting++ {
		if b.allow([2]netip.Addr{}) > 0 {
			tried = append(tried, meeting)
		}
	}
	if !slices.Equal(tried, []int{1, 2, 3, 16, 32}) {
		t.Errorf("tried at %v", tried)
	}
}

func TestOneHostCannotFillTheBroker(t *testing.T) {
	b, host := &broker{from: map[netip.Addr]int{}}, netip.IPv6Loopback()
	if !b.count(host, mostFromOneHost) || b.count(host, 1) || !b.count(host.Next(), 1) {
		t.Errorf("it counted %v", b.from)
	}
}

func FuzzIntroduction(f *testing.F) {
	f.Add("met [::1]:80 4000 NONCE")
	f.Fuzz(func(t *testing.T, line string) {
		if first, err := parseIntroduction(line); err == nil {
			if again, err := parseIntroduction(first.String()); err != nil || again != first || first.punching > LongestPunching {
				t.Errorf("%v came back as %v, %v", first, again, err)
			}
		}
	})
}
