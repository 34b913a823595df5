package interp

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/stubs"
)

// samples hands compare a value of each class in the stubs.
const samples = `
def main(ctx):
    here, agent = ctx.workspace, ctx.agents.a
    branch, answer, failed = here.branch(), agent.turn("hello"), attempt(fail, "no")
    compare(
        Context = ctx, Budget = ctx.budget, Spent = ctx.usage(), Human = ctx.human, Forge = ctx.forge,
        Agent = agent, Session = agent.session(), Answer = answer, Usage = answer.usage, Quota = agent.quota()[0],
        Environment = here, Output = here.exec("true"), Applied = here.apply(here), Ignored = here.ignored(here),
        Branch = branch, Tip = branch.tip(), Committed = branch.commit(here, "base", "message"),
        Attempt = failed, Error = failed.error, Pattern = re.compile("a"), Match = re.match("a", "a"), DateParts = date.parts(0),
        _Param = param, _Json = json, _Yaml = yaml, _Re = re, _Math = math, _Path = path, _Date = date,
    )

flow(main, agents = {"a": agent()}, forge = True)
`

type quotaHost struct{ fakeHost }

func (h *quotaHost) Do(ctx context.Context, step effect.Step) error {
	if quota, ok := step.Effect.(*effect.Quota); ok {
		quota.Result = make([]effect.Headroom, 1)
	}
	return h.fakeHost.Do(ctx, step)
}

// TestStubsFitTheBuiltins compares each name, and each keyword argument, both ways.
func TestStubsFitTheBuiltins(t *testing.T) {
	s := &stubTest{T: t, entries: map[string]stubs.Entry{}, keywords: keywordsInSource(t)}
	for _, entry := range stubs.Entries() {
		s.entries[entry.Name] = entry
	}
	builtins := maps.Clone(predeclared())
	builtins["compare"] = builtin("compare", s.compare)
	module, err := Source{Path: "samples.star", Text: []byte(samples)}.load("samples", builtins)
	if err != nil {
		t.Fatal(err)
	}
	s.module = module
	input := Input{Agents: map[string]AgentInfo{"a": {}}}
	if _, err := module.Flows[0].Run(t.Context(), input, effect.Concurrently(t.Context(), new(quotaHost))); err != nil {
		t.Fatal(err)
	}
}

type stubTest struct {
	*testing.T
	entries  map[string]stubs.Entry
	keywords []string
	module   *Module
}

// keywordsInSource returns every word that a built-in or a stub might take as a keyword.
func keywordsInSource(t *testing.T) (words []string) {
	t.Helper()
	var text strings.Builder
	text.WriteString(stubs.Text)
	files, _ := filepath.Glob("*.go")
	library, _ := filepath.Glob("../starlib/*.go")
	for _, file := range append(files, library...) {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		text.WriteString(string(source))
	}
	for _, match := range regexp.MustCompile(`"([a-z_]+)\?{0,2}", [&(]|\b([a-z_]+): `).FindAllStringSubmatch(text.String(), -1) {
		words = append(words, match[1]+match[2])
	}
	slices.Sort(words)
	return slices.Compact(words)
}

func (s *stubTest) compare(c invocation) (starlark.Value, error) {
	classes := map[string]starlark.Value{
		"Repository": ForgeValue(effect.Repository{}), "Person": ForgeValue(effect.Person{}), "Issue": ForgeValue(effect.Issue{}),
		"Label": ForgeValue(effect.Label{}), "Comment": ForgeValue(effect.Comment{}), "Pull": ForgeValue(effect.Pull{}), "Check": ForgeValue(effect.Check{}),
	}
	for _, pair := range c.kwargs {
		classes[Str(pair[0])] = pair[1]
	}
	for name, value := range classes {
		s.compareClass(c.thread, name, value.(starlark.HasAttrs))
	}
	declaring := newDeclaringThread()
	declaring.SetLocal(moduleKey, s.module)
	for name, value := range predeclared() {
		entry, found := s.entries[name]
		switch {
		case name == "range" || strings.HasPrefix(name, "%"): // Python's own range will do, and no flow can name the others
		case !found:
			s.Errorf("the stubs lack %s", name)
		case slices.Contains([]string{"flow", "agent", "env", "sidecar"}, name):
			s.compareKeywords(declaring, entry, value)
		case !slices.Contains([]string{"attempt", "work", "housekeeping"}, name): // these pass their keywords on
			s.compareKeywords(c.thread, entry, value)
		}
	}
	elsewhere := []string{"load", "run", "reply", "_Agents", "_Envs"}
	for name := range s.entries {
		if classes[name] == nil && !predeclared().Has(name) && !slices.Contains(elsewhere, name) {
			s.Errorf("the stubs have %s, which is no built-in and has no sample", name)
		}
	}
	return starlark.None, nil
}

func (s *stubTest) compareClass(thread *starlark.Thread, class string, sample starlark.HasAttrs) {
	members := s.entries[class].Members
	if class == "Spent" {
		members = slices.Concat(members, s.entries["Usage"].Members)
	}
	got := sample.AttrNames()
	if o, ok := sample.(*object); ok {
		got = append(got, o.unlisted.Keys()...)
	}
	var want []string
	for _, member := range members {
		if strings.HasPrefix(member.Name, "__") {
			continue
		}
		want = append(want, member.Name)
		if value, _ := sample.Attr(member.Name); class != "_Json" { // Starlark's json has parsers of its own
			s.compareKeywords(thread, member, value)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		s.Errorf("%s has\n%v\nand its stub has\n%v", class, got, want)
	}
}

// compareKeywords tries each word on a built-in. A second keyword, which nothing takes, keeps the call from doing anything.
func (s *stubTest) compareKeywords(thread *starlark.Thread, entry stubs.Entry, value starlark.Value) {
	fn, isBuiltin := value.(*starlark.Builtin)
	signature, _, isFunction := strings.Cut(entry.Text, ") -> ")
	if isFunction = isFunction && strings.Contains(signature, "def "); isBuiltin != isFunction {
		s.Errorf("%s is %v, and its stub is\n%s", entry.Name, value, entry.Text)
	}
	if !isBuiltin {
		return
	}
	if _, named, found := strings.Cut(signature, ", /"); found {
		signature = named
	}
	for _, word := range s.keywords {
		kwargs := []starlark.Tuple{{starlark.String(word), starlark.None}, {starlark.String("Nothing"), starlark.None}}
		_, err := starlark.Call(thread, fn, nil, kwargs)
		takes := err == nil || strings.Contains(err.Error(), `"Nothing"`) || strings.Contains(err.Error(), "for parameter "+`"`+word)
		declared := strings.Contains(signature, " "+word+": ") || strings.Contains(signature, "("+word+": ")
		if takes != declared && (word != "flags" || strings.HasPrefix(fn.Name(), "re.")) { // a compiled pattern takes flags only to refuse them
			s.Errorf("%s(%s =): the built-in takes it: %t (%v); the stub has it: %t", entry.Name, word, takes, err, declared)
		}
	}
}
