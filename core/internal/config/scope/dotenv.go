package scope

import (
	"errors"
	"fmt"
	"strings"

	"hmz.local/sdk/plugin"
)

// A Line is one NAME=VALUE entry of a .env file.
type Line struct {
	Number      int
	Name, Value string
	Literal     bool // the value was in single quotes, so ${VAR} in it is not expanded
}

// ParseDotenv reads NAME=VALUE lines. No error shows a value. A library is not used
// because they expand $WORD, which would silently cut a key that has a $ in it.
func ParseDotenv(text string) (lines []Line, err error) {
	for number := 1; text != ""; number++ {
		whole, _, _ := strings.Cut(text, "\n")
		start := strings.TrimSpace(whole)
		if start == "" || start[0] == '#' {
			text = text[min(len(text), len(whole)+1):]
			continue
		}
		before, _, found := strings.Cut(whole, "=")
		words := strings.Fields(before)
		if len(words) == 2 && words[0] == "export" {
			words = words[1:]
		}
		if !found || len(words) != 1 || !plugin.ValidVariable(words[0]) {
			return nil, fmt.Errorf("line %d is not NAME=VALUE; put the variable's name before its value, or quotes round a value of several lines", number)
		}
		line := Line{Number: number, Name: words[0]}
		after := text[len(before)+1:]
		if text, err = line.readValue(after); err != nil {
			return nil, fmt.Errorf("line %d: %s %w", number, line.Name, err)
		}
		number += strings.Count(strings.TrimSuffix(after[:len(after)-len(text)], "\n"), "\n")
		lines = append(lines, line)
	}
	return lines, nil
}

// readValue reads the value at the start of text, and returns the lines after it.
func (l *Line) readValue(text string) (rest string, err error) {
	quoted := strings.TrimLeft(text, " \t")
	if quoted == "" || quoted[0] != '"' && quoted[0] != '\'' {
		l.Value, rest, _ = strings.Cut(text, "\n")
		l.Value, _, _ = strings.Cut(l.Value, " #")
		l.Value, _, _ = strings.Cut(l.Value, "\t#")
		l.Value = strings.TrimSpace(l.Value)
		return rest, nil
	}
	var value strings.Builder
	l.Literal = quoted[0] == '\''
	for i := 1; i < len(quoted); i++ {
		switch c := quoted[i]; {
		case c == quoted[0]:
			tail, rest, _ := strings.Cut(quoted[i+1:], "\n")
			tail = strings.TrimSpace(tail)
			if tail != "" && tail[0] != '#' {
				return "", errors.New("goes on after its closing quote; put the whole value in quotes of the other kind")
			}
			l.Value = value.String()
			return rest, nil
		case c == '\\' && !l.Literal && i+1 < len(quoted) && strings.IndexByte(`n"\`, quoted[i+1]) >= 0:
			i++
			value.WriteString(strings.ReplaceAll(quoted[i:i+1], "n", "\n"))
		default:
			value.WriteByte(c)
		}
	}
	return "", errors.New("has a quote that is never closed; close it")
}
