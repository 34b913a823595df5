package release

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// releases reads "a 1.0.0 b:>=1; b 1.0.0".
func releases(text string) (all []Release) {
	for item := range strings.SplitSeq(text, ";") {
		if words := strings.Fields(item); len(words) > 0 {
			r := Release{Name: words[0], Version: words[1], Dependencies: map[string]string{}}
			for _, need := range words[2:] {
				id, within, _ := strings.Cut(need, ":")
				r.Dependencies[id] = within
			}
			all = append(all, r)
		}
	}
	return all
}

func indexOf(all []Release) Index {
	x := Index{Releases: map[string][]Release{}}
	for _, r := range slices.SortedFunc(slices.Values(all), byPreference) {
		x.Releases[r.ID()] = append(x.Releases[r.ID()], r)
	}
	return x
}

func with(installed map[string]Release, plan ...Release) map[string]Release {
	after := map[string]Release{}
	maps.Copy(after, installed)
	for _, r := range plan {
		after[r.ID()] = r
	}
	return after
}

func TestResolve(t *testing.T) {
	for _, test := range []struct{ index, installed, want string }{
		{"a 1.9.0; a 1.10.0; a 2.0.0-rc.1", "", "[a 1.10.0]"},
		{"a 2.0.0-rc.1; a 2.0.0-rc.2", "", "[a 2.0.0-rc.2]"},
		{"a 1.0.0", "a 1.0.0", "[]"},
		{"a 1.0.0 b:>=1; b 2.0.0", "b 1.0.0", "[a 1.0.0]"},
		{"a 1.0.0 b:>=2; b 2.0.0", "b 1.0.0", "[b 2.0.0 a 1.0.0]"},
		{"a 1.0.0 b:* c:*; b 1.0.0; b 2.0.0; c 1.0.0 b:<2", "", "[b 1.0.0 c 1.0.0 a 1.0.0]"},
		{"a 1.0.0 b:*; b 1.0.0 a:*", "", "b needs a needs b, which is a cycle"},
		{"a 1.0.0 a:*", "", "cycle"},
		{"a 1.0.0 b:>=2; b 1.0.0", "", "a 1.0.0 needs b >=2, and no version fits (the index has: 1.0.0)"},
		{"a 2.0.0", "a 1.0.0; c 1.0.0 a:<2", "would break the installed c 1.0.0"},
	} {
		x := indexOf(releases(test.index))
		target, _ := x.Pick("a", "")
		if got := fmt.Sprint(x.Resolve(with(nil, releases(test.installed)...), target)); !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestUpdates(t *testing.T) {
	x := indexOf(releases("a 1.0.0; a 1.1.0; a 2.0.0-rc.1"))
	for from, want := range map[string]string{"a 1.0.0": "[a 1.1.0]", "a 1.1.0-rc.1": "[a 2.0.0-rc.1 a 1.1.0]"} {
		if got := fmt.Sprint(x.Updates(releases(from)[0])); got != want {
			t.Errorf("%s: got %s", from, got)
		}
	}
}

// sound reports whether every range holds, and no flow needs itself.
func sound(world map[string]Release) bool {
	var ok func(r Release, depth int) bool
	ok = func(r Release, depth int) bool {
		return depth <= len(world) && !slices.ContainsFunc(r.Needs(), func(id string) bool {
			other, there := world[id]
			return !there || !r.accepts(other) || !ok(other, depth+1)
		})
	}
	return !slices.ContainsFunc(sorted(world), func(r Release) bool { return !ok(r, 0) })
}

func closure(world map[string]Release, id string, seen map[string]bool) map[string]bool {
	if !seen[id] {
		seen[id] = true
		for need := range world[id].Dependencies {
			closure(world, need, seen)
		}
	}
	return seen
}

// possible tries every world in which only what target needs has changed.
func possible(x Index, world map[string]Release, target string, ids, changed []string) bool {
	if len(ids) == 0 {
		needed := closure(world, target, map[string]bool{})
		return !slices.ContainsFunc(changed, func(id string) bool { return !needed[id] }) && sound(world)
	}
	return possible(x, world, target, ids[1:], changed) || ids[0] != target && slices.ContainsFunc(x.Releases[ids[0]], func(r Release) bool {
		return possible(x, with(world, r), target, ids[1:], append(slices.Clip(changed), ids[0]))
	})
}

func TestResolveAgreesWithBruteForce(t *testing.T) {
	ids, ranges := []string{"a", "b", "c", "d"}, []string{"*", ">=2", "<3", "!=2", "1", ">1,<=3"}
	var accepted, refused int
	for seed := range uint64(300) {
		random, text := rand.New(rand.NewPCG(seed, 7)), ""
		for i := range 12 {
			text += fmt.Sprintf("; %s %d.0.0", ids[i/3], 1+i%3)
			for range random.IntN(3) {
				text += " " + ids[(i/3+1+random.IntN(3))%4] + ":" + ranges[random.IntN(len(ranges))]
			}
		}
		all, installed := releases(text), with(nil)
		for range 6 {
			x, target := indexOf(all), all[random.IntN(len(all))]
			plan, err := x.Resolve(installed, target)
			if (err == nil) != possible(x, with(installed, target), target.ID(), ids, nil) {
				t.Fatalf("seed %d: %s over %v of %s: got %v, %v", seed, target, installed, text, plan, err)
			}
			if err != nil {
				refused++
				continue
			}
			accepted++
			installed = with(installed, plan...)
			needed := closure(installed, target.ID(), map[string]bool{})
			for i, r := range plan {
				early := slices.ContainsFunc(plan[i+1:], func(later Release) bool { return r.Dependencies[later.ID()] != "" })
				if early || !needed[r.ID()] {
					t.Fatalf("seed %d: %s is early or needless in %v", seed, r, plan)
				}
			}
			if again, err := x.Resolve(installed, target); !sound(installed) || !Same(installed[target.ID()], target) || len(again) > 0 || err != nil {
				t.Fatalf("seed %d: %s left %v; then %v, %v", seed, target, installed, again, err)
			}
		}
	}
	if min(accepted, refused) < 200 {
		t.Errorf("%d accepted and %d refused: one side is barely tried", accepted, refused)
	}
}
