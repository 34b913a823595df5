package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
)

// Extract returns the first value in text that fits the schema, byte for byte.
// It tries the whole text, then each fenced block, then the span from the first
// "{" to the last "}". The error says what did not fit, in words that can be
// put to the agent.
func (s *Schema) Extract(text string) (json.RawMessage, error) {
	var misfit, malformed error
	for candidate := range candidates(text) {
		value := json.RawMessage(strings.TrimSpace(candidate))
		err := s.Validate(value)
		switch {
		case err == nil:
			return value, nil
		case misfit == nil && json.Valid(value):
			misfit = err
		case malformed == nil && len(value) > 0 && value[0] == '{':
			malformed = err
		}
	}
	switch {
	case misfit != nil:
		return nil, fmt.Errorf("the answer does not fit the schema: %w", misfit)
	case malformed != nil:
		return nil, fmt.Errorf("the answer is %w", malformed)
	}
	return nil, errors.New("the answer holds no JSON")
}

func candidates(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if !yield(text) {
			return
		}
		for block := range fencedBlocks(text) {
			if !yield(block) {
				return
			}
		}
		if first, last := strings.Index(text, "{"), strings.LastIndex(text, "}"); 0 <= first && first < last {
			yield(text[first : last+1])
		}
	}
}

// fencedBlocks yields what lies between pairs of lines that start with three
// backticks. No line of JSON starts so, even if one of its strings holds a fence.
func fencedBlocks(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		offset, start := 0, -1
		for line := range strings.Lines(text) {
			if strings.HasPrefix(strings.TrimSpace(line), "```") {
				if start < 0 {
					start = offset + len(line)
				} else {
					if !yield(text[start:offset]) {
						return
					}
					start = -1
				}
			}
			offset += len(line)
		}
	}
}
