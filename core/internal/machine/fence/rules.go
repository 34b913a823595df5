package fence

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
)

// Check returns the first thing that makes a policy meaningless.
func (p Policy) Check() error {
	for _, rule := range p.all() {
		if !filepath.IsAbs(rule.Path) || filepath.Clean(rule.Path) != rule.Path {
			return fmt.Errorf("%q is not a clean, absolute path", rule.Path)
		}
		if rule.Access == Layered && filepath.IsAbs(rule.From) {
			continue
		}
		if !slices.Contains([]Access{Hidden, Read, Write}, rule.Access) {
			return fmt.Errorf("%s has the access %q; use none, read or write", rule.Path, rule.Access)
		}
	}
	return nil
}

// all returns a copy of the rules, with one for the scratch folder.
func (p Policy) all() []Rule {
	if p.Scratch == "" {
		return slices.Clone(p.Rules)
	}
	return append(slices.Clip(p.Rules), Rule{Path: p.Scratch, Access: Write})
}

// changes returns the rules that give another access than the path would have
// had anyway. Outer rules come first.
func (p Policy) changes() []Rule {
	rules := p.all()
	slices.SortStableFunc(rules, func(a, b Rule) int { return cmp.Compare(a.Path, b.Path) })
	var kept Policy
	for i, rule := range rules {
		overruled := i+1 < len(rules) && rules[i+1].Path == rule.Path
		if !overruled && (rule.From != "" || kept.RuleFor(rule.Path).Access != rule.Access) {
			kept.Rules = append(kept.Rules, rule)
		}
	}
	return kept.Rules
}

// inWritable returns the rules that narrow a writable folder. Only a mount can
// hold them: what Landlock allows in a folder, it allows all the way down.
func (p Policy) inWritable() (narrow []Rule) {
	rules := p.changes()
	for _, rule := range rules {
		if rule.Access != Write && slices.ContainsFunc(rules, func(outer Rule) bool { return outer.Access == Write && Within(rule.Path, outer.Path) }) {
			narrow = append(narrow, rule)
		}
	}
	return narrow
}
