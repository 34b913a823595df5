package settings

import (
	"errors"
	"fmt"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/sdk/plugin"
)

// A piece is plain text, or a variable. If that is optional, text is its default.
type piece struct {
	text, variable string
	optional       bool
}

// parseTemplate splits text at each ${VAR} and ${VAR:-default}. $${ is a plain ${.
func parseTemplate(text string) (pieces []piece, err error) {
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("a variable cannot hold a NUL; remove it")
	}
	var plain strings.Builder
	flush := func() {
		if plain.Len() > 0 {
			pieces = append(pieces, piece{text: plain.String()})
			plain.Reset()
		}
	}
	for {
		before, after, found := strings.Cut(text, "${")
		if !found {
			plain.WriteString(text)
			flush()
			return pieces, nil
		}
		if escaped, ok := strings.CutSuffix(before, "$"); ok {
			plain.WriteString(escaped + "${")
			text = after
			continue
		}
		inside, rest, closed := strings.Cut(after, "}")
		var p piece
		if p.variable, p.text, p.optional = strings.Cut(inside, ":-"); !closed || !plugin.ValidVariable(p.variable) || strings.Contains(p.text, "${") {
			return nil, errors.New("write a reference as ${VAR} or ${VAR:-default}, and a plain ${ as $${")
		}
		plain.WriteString(before)
		flush()
		pieces, text = append(pieces, p), rest
	}
}

// expand joins the pieces. As in a shell, a default also stands in for an empty value.
func expand(pieces []piece, shell map[string]string) (string, error) {
	var text strings.Builder
	for _, p := range pieces {
		switch value, set := shell[p.variable]; {
		case p.variable == "", p.optional && value == "":
			text.WriteString(p.text)
		case set && secret.NamesKey(p.variable):
			text.WriteString(secret.Clean(value))
		case set:
			text.WriteString(value)
		default:
			return "", fmt.Errorf("%s is not set; export it, or write ${%[1]s:-default}", p.variable)
		}
	}
	return text.String(), nil
}
