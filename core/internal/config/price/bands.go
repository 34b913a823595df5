package price

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// rangeStart matches "> 200k", "input >= 1M", "32k < input <= 128k" and "32k-128k".
var rangeStart = sync.OnceValue(func() *regexp.Regexp {
	const size = `(\d+(?:\.\d+)?)\s*([km]?)`
	return regexp.MustCompile(`^[^\d<≤]*[>≥]=?\s*` + size + `|^\s*` + size + `(?:\s*tokens)?\s*(?:[<≤–-]|to\b)`)
})

// lowerBound reads the size of prompt at which a feed's range of context starts.
// It is 0 for a range that starts at nothing, or that is not about the prompt.
func lowerBound(contextRange string) int64 {
	text := strings.ReplaceAll(strings.ToLower(contextRange), ",", "")
	text, _, _ = strings.Cut(text, "output")
	match := rangeStart().FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	size, _ := strconv.ParseFloat(match[1]+match[3], 64) // only one of the two has matched
	switch match[2] + match[4] {
	case "k":
		size *= 1e3
	case "m":
		size *= 1e6
	}
	return int64(min(size, 1e12))
}
