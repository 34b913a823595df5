package version

import (
	"slices"
	"testing"
)

func TestRangeHolds(t *testing.T) {
	for _, row := range []struct {
		text    string
		in, out []string
	}{
		{"2.1.0", []string{"2.1.0", "2.1"}, []string{"2.1.1", "2.1.0-rc.1", ""}},
		{" >= v2.9 ,<3", []string{"2.9.0", "2.10.4"}, []string{"2.8.99", "3.0.0", "soon"}},
		{">0.1.0-rc.8, != 0.2", []string{"0.1.0-rc.10", "0.1.0"}, []string{"0.1.0-rc.8", "0.2.0"}},
		{"*", []string{"1.0.0", ""}, nil},
	} {
		r, err := ParseRange(row.text)
		if err != nil {
			t.Fatal(err)
		}
		for _, version := range slices.Concat(row.in, row.out) {
			if want := slices.Contains(row.in, version); r.Holds(version) != want {
				t.Errorf("%q holds %q: want %t", row.text, version, want)
			}
		}
	}
	for _, text := range []string{"", "^2.1", "2.x", ">=1 <2", "=>1", "1,", "latest"} {
		if r, err := ParseRange(text); err == nil {
			t.Errorf("%q was read as %s", text, r)
		}
	}
}

func FuzzParseRange(f *testing.F) {
	f.Add(">=2.1, <3")
	f.Add("=v0.1.0-rc.8")
	f.Fuzz(func(t *testing.T, text string) {
		r, err := ParseRange(text)
		if again, againErr := ParseRange(r.String()); err == nil && (againErr != nil || !slices.Equal(r, again)) {
			t.Errorf("%q is written as %q, which reads as %q (%v)", text, r, again, againErr)
		}
	})
}
