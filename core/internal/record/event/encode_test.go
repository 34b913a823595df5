package event

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func encode(format Format, batch ...Event) string {
	var out strings.Builder
	_ = NewEncoder(&out, "E", format).Write(batch) // a Builder cannot fail
	return out.String()
}

func TestPublicStream(t *testing.T) {
	usage := &Usage{Input: 3, Output: 2, CacheRead: 1, Tokens: map[string]int64{"n": 1, "m": 5}, Cost: new(0.5)}
	got := encode(Public,
		Event{At: time.Unix(9, 5e7), Kind: Text, Text: "<é>\n\x1b", Agent: "a", CLI: "c", Model: "m", Session: "s", Whose: "w", Step: 1, Usage: usage},
		Event{Kind: Note}, Event{Kind: Printed}, Event{Kind: Ran},
		Event{Kind: Ended, Usage: usage, Ending: &Ending{How: HowFailed, Reason: "r", Kind: "budget", Trace: "t", Value: []byte("[1,\n 2]")}})
	want := `{"at":9.050000000,"agent":"a","cli":"c","model":"m","session":"s","kind":"text","text":"<é>\n\u001b","whose":"w","tokens":{},"spent":{},"cost":null,"epic":"E"}
{"at":0.000000000,"agent":"","cli":"","model":"","session":"","kind":"ended","text":"","whose":"","tokens":{"m":5,"n":1},"spent":{"input":3,"output":2,"cache_read":1},"cost":0.5,"epic":"E","how":"failed","reason":"r","value":[1,2],"error":"budget"}
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

// The generator fills every field by reflection, so one that is added to Event
// and not to the format fails here.
func TestFullKeepsEveryField(t *testing.T) {
	events := rapid.MakeCustom[Event](rapid.MakeConfig{Types: map[reflect.Type]*rapid.Generator[any]{
		reflect.TypeFor[time.Time]():       rapid.Map(rapid.Int64Min(1), func(n int64) any { return time.Unix(0, n) }),
		reflect.TypeFor[[]string]():        rapid.OneOf(rapid.Just[[]string](nil), rapid.SliceOfN(rapid.String(), 1, 3)).AsAny(),
		reflect.TypeFor[json.RawMessage](): rapid.SampledFrom([]json.RawMessage{nil, []byte(`{"a":"<"}`)}).AsAny(),
	}})
	rapid.Check(t, func(t *rapid.T) {
		want := events.Draw(t, "event")
		if want.Usage != nil && len(want.Usage.Tokens) == 0 {
			want.Usage.Tokens = nil
		}
		if want.Usage != nil && len(want.Usage.Shares) == 0 {
			want.Usage.Shares = nil
		}
		line := encode(Full, want)
		if want.Ending != nil {
			want.Ending.TrueValue = nil // which must not be recorded
		}
		var got []Event
		for e, err := range Read(strings.NewReader(line)) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, e)
		}
		if !reflect.DeepEqual(got, []Event{want}) {
			t.Fatalf("got %+v from %s", got, line)
		}
	})
}

func TestReadPassesDamageAndDropsATornTail(t *testing.T) {
	long := encode(Full, Event{Text: strings.Repeat("x", 1<<20)})
	var lengths []int
	for e, err := range Read(strings.NewReader("{oops\n" + long + long[:99])) {
		if (err != nil) != (len(lengths) == 0) {
			t.Errorf("item %d has the error %v", len(lengths), err)
		}
		lengths = append(lengths, len(e.Text))
	}
	if !reflect.DeepEqual(lengths, []int{0, 1 << 20}) {
		t.Errorf("read texts of %v bytes", lengths)
	}
}

func TestEncoderMemory(t *testing.T) {
	enc := NewEncoder(io.Discard, "E", Full)
	if err := enc.Write([]Event{{Text: strings.Repeat("x", 2*keptBuffer)}}); err != nil || cap(enc.out) > keptBuffer {
		t.Errorf("kept %d bytes, %v", cap(enc.out), err)
	}
	batch := []Event{{At: time.Now(), Kind: Text, Text: "hello"}}
	if allocs := testing.AllocsPerRun(50, func() { _ = enc.Write(batch) }); allocs > 0 {
		t.Errorf("a text event allocates %v times", allocs)
	}
}

func TestUsageAdd(t *testing.T) {
	priced := Usage{Output: 1, Tokens: map[string]int64{"m": 1}, Cost: new(0.25)}
	var sum Usage
	for _, part := range []Usage{priced, {}, priced} {
		sum.Add(part)
	}
	if want := (Usage{Output: 2, Tokens: map[string]int64{"m": 2}, Cost: new(0.5)}); !reflect.DeepEqual(sum, want) || priced.Tokens["m"] != 1 {
		t.Errorf("sum %+v, part %+v", sum, priced)
	}
	sum.Add(Usage{Input: 1})
	if sum.Add(priced); sum.Cost != nil {
		t.Errorf("an unpriced part left the cost at %v", *sum.Cost)
	}
}

func FuzzText(f *testing.F) {
	f.Add("a\"\\\x00\x7f\xff\u009b\u2028😀")
	f.Fuzz(func(t *testing.T, text string) {
		var b jsonBuffer
		var got string
		b.text("", text)
		if err := json.Unmarshal(b, &got); err != nil || got != string([]rune(text)) || bytes.ContainsAny(b, "\n\x7f\u009b\u2028") {
			t.Fatalf("%q became %s: %v", text, b, err)
		}
	})
}

func BenchmarkEncodeText(b *testing.B) {
	enc := NewEncoder(io.Discard, "20260930T053355.691Z-0a1b2c", Full)
	batch := []Event{{At: time.Now(), Kind: Text, Agent: "actor", CLI: "cli", Model: "model", Session: strings.Repeat("s", 36), Text: strings.Repeat("some words\n", 10)}}
	b.ReportAllocs()
	for b.Loop() {
		_ = enc.Write(batch)
	}
}
