// Package suggest writes the hint that follows an error about a mistyped name.
package suggest

import (
	"fmt"
	"strings"

	"github.com/xrash/smetrics"
)

// Hint returns `did you mean "x"?` when one of known is close to typed, else
// `use one of: a, b`, else "" when nothing is known.
func Hint(typed string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	if name := Nearest(typed, known); name != "" {
		return fmt.Sprintf("did you mean %q?", name)
	}
	return "use one of: " + strings.Join(known, ", ")
}

// Nearest returns the closest name that is a few edits from typed or that
// begins with it, in any letter case. It returns "" if there is none.
func Nearest(typed string, known []string) (best string) {
	typed = strings.ToLower(typed)
	allowed := 1
	if len(typed) >= 4 {
		allowed = max(2, len(typed)/4) // two swapped letters count as two edits
	}
	least := 0
	for _, name := range known {
		lower := strings.ToLower(name)
		if typed == "" || len(typed) > len(lower)+allowed {
			continue
		}
		edits := smetrics.WagnerFischer(typed, lower, 1, 1, 1)
		near := edits <= allowed && edits < len(lower) || len(typed) >= 3 && strings.HasPrefix(lower, typed)
		if near && (best == "" || edits < least) {
			best, least = name, edits
		}
	}
	return best
}
