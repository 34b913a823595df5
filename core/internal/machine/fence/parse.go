package fence

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// Parse reads a policy as JSON. Beside its own keys, the lists read and write
// may stand for rules. Paths may be relative, and their links are followed now.
func Parse(text string) (Policy, error) {
	var given struct {
		Policy
		Read, Write []string
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields() // a key that is passed over could be a restriction
	if err := decoder.Decode(&given); err != nil {
		return Policy{}, fmt.Errorf("%w; write an object with some of the keys rules, read, write, online, hosts and tmp", err)
	}
	if strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		return Policy{}, errors.New("there is text after the object")
	}
	policy, lists := given.Policy, Policy{}
	for _, path := range given.Write {
		lists.Rules = append(lists.Rules, Rule{Path: path, Access: Write})
	}
	for _, path := range given.Read {
		lists.Rules = append(lists.Rules, Rule{Path: path, Access: Read})
	}
	for _, rules := range [][]Rule{lists.Rules, policy.Rules} {
		for i := range rules {
			rules[i].Path = located(rules[i].Path)
		}
	}
	// The lists only widen: what is to be read in a writable folder stays writable.
	var widening Policy
	for _, rule := range lists.Rules {
		if widening.RuleFor(rule.Path).Access != Write {
			widening.Rules = append(widening.Rules, rule)
		}
	}
	policy.Rules, policy.Scratch = append(widening.Rules, policy.Rules...), located(policy.Scratch)
	return policy, policy.Check()
}

func located(path string) string {
	if absolute, err := filepath.Abs(path); err == nil && path != "" {
		return Resolved(absolute)
	}
	return path
}
