package price

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// An index holds rates by model name, reduced to its lower-case letters and digits.
type index map[string]Rates

func newIndex(named map[string]Rates) index {
	found := index{}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		found.add(name, named[name])
	}
	return found
}

// add adds a model's rates, unless the name is taken.
func (i index) add(name string, rates Rates) {
	name = squash(name)
	if _, taken := i[name]; !taken && name != "" {
		i[name] = rates
	}
}

// find looks a model up, also without the prefixes and suffixes that routers and clouds
// add to its name. It matches only whole names: gpt-5 is not gpt-5.6.
func (i index) find(model string) (Rates, bool) {
	if len(i) == 0 {
		return Rates{}, false
	}
	p := patterns()
	model = p.revision.ReplaceAllString(strings.ToLower(strings.TrimSpace(model)), "")
	for _, name := range []string{model, model[strings.LastIndex(model, "/")+1:]} {
		once := p.qualifier.ReplaceAllString(name, "")
		twice := p.qualifier.ReplaceAllString(once, "")
		for _, name := range []string{name, once, twice, p.cloud.ReplaceAllString(twice, "")} {
			spellings := []string{name}
			bare := name // without any of the suffixes
			for _, suffix := range p.suffixes {
				spellings = append(spellings, suffix.ReplaceAllString(name, ""))
				bare = suffix.ReplaceAllString(bare, "")
			}
			for _, spelling := range append(spellings, bare) {
				if rates, ok := i[squash(spelling)]; ok {
					return rates, true
				}
			}
		}
	}
	return Rates{}, false
}

type affixes struct {
	revision, qualifier, cloud *regexp.Regexp
	suffixes                   []*regexp.Regexp // outermost first
}

var patterns = sync.OnceValue(func() affixes {
	return affixes{
		revision:  regexp.MustCompile(`(:\d+)?(\[1m\])?$`),
		qualifier: regexp.MustCompile(`^[a-z]+\.`),
		cloud:     regexp.MustCompile(`^(bedrock|vertex|azure|aws|gcp)-`),
		suffixes: []*regexp.Regexp{
			regexp.MustCompile(`[-@](latest|stable)$`),
			regexp.MustCompile(`[-@]v\d+$`),
			regexp.MustCompile(`[-@_](\d{8}|\d{4}-\d\d-\d\d)$`),
		},
	}
})

func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(name))
}
