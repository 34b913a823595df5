// Package bytesize reads and writes amounts of memory and disk, as flows and settings write them.
package bytesize

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

var unit = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:([kmgt])i?)?b?$`) })

// Parse reads bytes, or a size such as 512M, 16G or 1.5GiB. Every unit is a
// power of 1024, as for Docker and Slurm. A fraction of a byte is rounded up.
func Parse(text string) (int64, error) {
	clean := strings.ToLower(strings.TrimSpace(strings.ReplaceAll(text, "_", "")))
	found := unit().FindStringSubmatch(clean)
	power := 0
	if found[1] != "" {
		power = 1 + strings.Index("kmgt", found[1])
	}
	count, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(clean, found[0])), 64)
	size := math.Ceil(math.Ldexp(count, 10*power))
	if fits := size >= 0 && size < math.MaxInt64; err != nil || !fits {
		return 0, fmt.Errorf("%.80q is no size; write bytes, or a size such as 512M or 16G", text)
	}
	return int64(size), nil
}

// Format writes bytes for a person, as [Parse] would read them. Under 1G it rounds up to whole mebibytes.
func Format(bytes int64) string {
	switch {
	case bytes <= 0:
		return "0"
	case bytes < 1<<30:
		return fmt.Sprintf("%dM", (bytes+1<<20-1)>>20)
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(bytes)/(1<<30)), ".0") + "G"
}
