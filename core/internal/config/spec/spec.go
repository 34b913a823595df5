// Package spec reads the lists that -a, -e and -p take. It checks their form, not
// whether the roles, CLIs and params that they name exist.
package spec

import (
	"fmt"
	"strings"
)

// BudgetPrefix begins the params that set the run's budget.
const BudgetPrefix = "budget."

// A SyntaxError reports an item that does not follow the grammar.
type SyntaxError struct {
	Flag    string // such as "-a"
	Item    string // as typed
	Problem string // what is wrong, and what to write instead
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("%s %.200q: %s", e.Flag, e.Item, e.Problem)
}

// ParseParams reads each argument as a list of key=value. Budget keys keep
// their [BudgetPrefix]. The error is a [*SyntaxError].
func ParseParams(args []string) (map[string]string, error) {
	params := map[string]string{}
	for _, item := range items(args) {
		key, value, ok := cutKey(item)
		if !ok {
			return nil, &SyntaxError{"-p", item, "write key=value or budget.key=value, where a key is letters, digits, _ and -"}
		}
		if _, repeated := params[key]; repeated {
			return nil, &SyntaxError{"-p", item, key + " is set twice; keep one"}
		}
		params[key] = value
	}
	return params, nil
}

// items splits each list at the commas that come before a key=.
func items(lists []string) []string {
	var all []string
	for _, list := range lists {
		start := 0
		for i := range len(list) {
			if list[i] != ',' {
				continue
			}
			if _, _, ok := cutKey(list[i+1:]); ok {
				all = append(all, list[start:i])
				start = i + 1
			}
		}
		all = append(all, list[start:])
	}
	return all
}

// cutKey cuts a leading key= or budget.key= from text.
func cutKey(text string) (key, rest string, ok bool) {
	bare := strings.TrimPrefix(text, BudgetPrefix)
	n := keyLength(bare)
	if n == 0 || !strings.HasPrefix(bare[n:], "=") {
		return "", text, false
	}
	n += len(text) - len(bare)
	return text[:n], text[n+1:], true
}

// IsKey reports whether name can name a role or a param: [A-Za-z_][\w-]*.
func IsKey(name string) bool {
	return name != "" && keyLength(name) == len(name)
}

func keyLength(text string) int {
	for i, r := range text {
		if fits := isLetter(r) || r == '_' || i > 0 && (isDigit(r) || r == '-'); !fits {
			return i
		}
	}
	return len(text)
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
func isDigit(r rune) bool  { return '0' <= r && r <= '9' }
