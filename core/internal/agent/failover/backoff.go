package failover

import (
	"math/rand/v2"
	"time"
)

const maxBackoff = time.Minute

// backoff returns the wait before the nth retry, from 1.
func backoff(policy string, n int) time.Duration {
	const longest = 16 // every policy but linear is at the cap by then
	seconds := 1 << (min(n, longest) - 1)
	switch policy {
	case "none":
		seconds = 0
	case "constant":
		seconds = 1
	case "linear":
		seconds = n
	case "fibonacci":
		seconds = 1
		for before, i := 0, 1; i < min(n, longest); i++ {
			before, seconds = seconds, before+seconds
		}
	}
	wait := min(time.Duration(seconds)*time.Second, maxBackoff)
	if policy == "" || policy == "exponential-jitter" {
		return wait/2 + rand.N(wait/2)
	}
	return wait
}
