package main

import (
	"errors"
	"fmt"
	"regexp"
)

// sections write the parts of the manual that come from the code. Each adds itself, in the init function of its file.
var sections = map[string]func() string{}

// marked matches such a part of a page, and captures its name.
var marked = regexp.MustCompile(`(?s)<!-- make generate: (\S+) -->\n.*?<!-- end -->\n`)

// fill returns a page with its marked parts written anew.
func fill(page string) (string, error) {
	var faults []error
	filled := marked.ReplaceAllStringFunc(page, func(old string) string {
		name := marked.FindStringSubmatch(old)[1]
		if sections[name] == nil {
			faults = append(faults, fmt.Errorf("no section is named %q", name))
			return old
		}
		return fmt.Sprintf("<!-- make generate: %s -->\n\n%s\n<!-- end -->\n", name, sections[name]())
	})
	return filled, errors.Join(faults...)
}
