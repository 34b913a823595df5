package excerpt

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// samples are what real tools printed, each with its headline and what else a short excerpt must show.
var samples = map[string][]string{
	"cargo-build": {"error[E0308]: mismatched types", "src/lib.rs:1"},
	"cargo-test":  {"panicked at src/lib.rs:1", "left: 4", "error: test failed"},
	"go-test":     {"--- FAIL: TestPrice", "price = 4, want 5"},
	"maven":       {"[ERROR] Could not create local repository"},
	"node":        {"Error: ENOENT: no such file or directory, open 'menu.json'"},
	"node-test":   {"✖ price", "4 == 5"},
	"npm":         {"npm error enoent ENOENT: no such file or directory"},
	"pnpm":        {"unable to open database file"},
	"pytest":      {"E       assert (2 + 2) == 5", "FAILED test_soup.py::test_price", "1 failed"},
	"python":      {"KeyError: 'soup'", "ValueError: the soup has no price"},
}

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheErrorOfARealToolIsShown(t *testing.T) {
	noise := strings.Repeat("copying a file\n", 500)
	for name, wanted := range samples {
		text := sample(t, name)
		for form, output := range map[string]string{
			"plain":    text,
			"CRLF":     strings.ReplaceAll(text, "\n", "\r\n"),
			"coloured": "\x1b[31m" + strings.ReplaceAll(text, "\n", "\x1b[0m\n\x1b[31m"),
			"buried":   noise + text + noise,
		} {
			t.Run(name+" "+form, func(t *testing.T) {
				picked := Pick(output, Budget{Lines: 15, Bytes: 2400})
				for _, want := range wanted {
					if !strings.Contains(picked, want) {
						t.Errorf("want %q in:\n%s", want, picked)
					}
				}
				if got := Headline(output); !strings.Contains(got, wanted[0]) {
					t.Errorf("the headline is %q, want %q", got, wanted[0])
				}
			})
		}
	}
}

func TestOutputWithNoErrorGivesItsEnd(t *testing.T) {
	const output = "one\ntwo\nthree\nfour\n"
	if got, want := Pick(output, Budget{Lines: 2, Bytes: 100}), "…\nthree\nfour\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := Headline(output); got != "four" {
		t.Errorf("the headline is %q", got)
	}
}

func TestALongLineKeepsItsError(t *testing.T) {
	padding := strings.Repeat("é", 50_000)
	if got := Pick(padding+" error: no soup "+padding, Budget{Lines: 10, Bytes: 800}); !strings.Contains(got, "error: no soup") {
		t.Errorf("got %q", got)
	}
}

func TestAnErrorIsFoundWhereverItStands(t *testing.T) {
	other := rapid.SampledFrom([]string{"", "compiling", "    at f (a.js:1:2)", "--- PASS: TestA", "0 failed", "warning: unused"})
	rapid.Check(t, func(t *rapid.T) {
		const line = "Error: no soup"
		output := strings.Join(rapid.SliceOfN(other, 0, 200).Draw(t, "before"), "\n") + "\n" + line + "\n" +
			strings.Join(rapid.SliceOfN(other, 0, 200).Draw(t, "after"), "\n")
		budget := Budget{Lines: rapid.IntRange(1, 50).Draw(t, "lines"), Bytes: rapid.IntRange(100, 4000).Draw(t, "bytes")}
		if picked := Pick(output, budget); !strings.Contains(picked, line) || Headline(output) != line {
			t.Fatalf("picked %q, with the headline %q", picked, Headline(output))
		}
	})
}

func FuzzPick(f *testing.F) {
	for name := range samples {
		f.Add(sample(f, name), uint8(10), uint16(500))
	}
	f.Add("\n\n\xff\x1b[", uint8(0), uint16(0))
	f.Fuzz(func(t *testing.T, output string, lines uint8, size uint16) {
		budget := Budget{Lines: int(lines), Bytes: int(size)}
		picked := Pick(output, budget)
		if len(picked) > budget.Bytes {
			t.Fatalf("%d bytes are over %+v", len(picked), budget)
		}
		if utf8.ValidString(output) && !utf8.ValidString(picked+Headline(output)) {
			t.Fatalf("a character was cut in %q", picked)
		}
		rest, count := output, 0
		for line := range strings.Lines(strings.TrimRight(picked, "\r\n")) {
			line = strings.TrimSuffix(line, "\n")
			if line != gap {
				count++
			}
			var found bool
			_, rest, found = strings.Cut(rest, strings.Trim(line, gap))
			if !found {
				t.Fatalf("%q is not in the output, or is out of order", line)
			}
		}
		if count > budget.Lines {
			t.Fatalf("%d lines are over %+v", count, budget)
		}
	})
}

// BenchmarkPick gives the same MB/s at both sizes if the time is linear.
func BenchmarkPick(b *testing.B) {
	for name, unit := range map[string]string{"log": sample(b, "pytest"), "errors": "error: x\n", "one line": "error ", "blank": "\n", "escapes": "\x1b]"} {
		for _, size := range []int{1 << 20, 16 << 20} {
			output := strings.Repeat(unit, size/len(unit)) + "end"
			b.Run(fmt.Sprint(name, " ", size>>20, "MiB"), func(b *testing.B) {
				b.SetBytes(int64(len(output)))
				for b.Loop() {
					Pick(output, Budget{Lines: 200, Bytes: 8000})
				}
			})
		}
	}
}
