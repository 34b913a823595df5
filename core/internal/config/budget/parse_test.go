package budget

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestSetReadsEveryForm(t *testing.T) {
	for typed, want := range map[string]string{
		"duration=90": "1m30s", "duration=0": "0s", "duration=010": "10s", "duration=1.5h": "1h30m", "duration= 1W 2d": "9d",
		"duration=30m1h": "1h30m", "duration=PT15H": "15h", "duration=P1Y1DT0.5S": "366d0.5s", "duration=100:01:02.5": "4d4h1m2.5s",
		"cost=$2.50": "$2.5", "cost=INF": "any cost", "cost=0": "$0",
		"quota=30%": "30% of the weekly quota", "quota=150 %": "150% of the weekly quota", "reserve=7.5%": "7.5% in reserve",
		"output_tokens=200_000": "200k output tokens", "output_tokens=1.0010k": "1001 output tokens", "output_tokens=2M": "2M output tokens",
	} {
		var l Limits
		key, value, _ := strings.Cut(typed, "=")
		if err := l.Set(key, value); err != nil || l.String() != want {
			t.Errorf("%s gave %v, %v; want %s", typed, l, err, want)
		}
	}
}

func TestSetRefuses(t *testing.T) {
	for key, values := range map[string]string{
		"duration":      "|-1|1h1h|500ms|1h30|P|PT|1:30|0:60:00|nan|inf|1e99|99999999w|h|1h-5m",
		"cost":          "|-1|$-1|nan|-inf|1e999|0x10|1/2|1,5|1e999999999",
		"output_tokens": "|-1|1.5|1.0001k|k|inf|9223372036854775808",
		"quota":         "|30|0.3|%|-5%|1,5%|1e9%|1.500%",
		"reserve":       "20|100%",
		"graceful":      "|maybe",
		"cots":          "5",
	} {
		for value := range strings.SplitSeq(values, "|") {
			var l Limits
			if err := l.Set(key, value); err == nil || l != (Limits{}) || !strings.Contains(err.Error(), key) {
				t.Errorf("%s=%s gave %v, %v", key, value, l, err)
			}
		}
	}
}

func TestLimitsJSON(t *testing.T) {
	for in, want := range map[string]string{
		`{"later":1}`: `{"duration":null,"cost":null,"output_tokens":null,"graceful":true}`,
		`{"duration":54000.0,"cost":"Infinity","output_tokens":5,"graceful":false}`: `{"duration":"PT15H","cost":"Infinity","output_tokens":5,"graceful":false}`,
		`{"duration":"P2D","cost":1e-3,"graceful":"ON"}`:                            `{"duration":"P2D","cost":0.001,"output_tokens":null,"graceful":true}`,
	} {
		var l Limits
		err := json.Unmarshal([]byte(in), &l)
		if got, _ := json.Marshal(l); err != nil || string(got) != want {
			t.Errorf("%s gave %s, %v", in, got, err)
		}
	}
}

func roundTrip(t rapid.TB, want Limits) {
	var got Limits
	data, err := json.Marshal(want)
	if err == nil {
		err = json.Unmarshal(data, &got)
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%s came back as %v, %v", data, got, err)
	}
}

func TestLimitsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.Int64Min(0)
		roundTrip(t, Limits{
			Duration: new(time.Duration(count.Draw(t, "duration"))), Cost: new(rapid.Float64Min(1e-300).Draw(t, "cost")),
			OutputTokens: rapid.Ptr(count, true).Draw(t, "tokens"), Hard: rapid.Bool().Draw(t, "hard"),
		})
	})
}

func FuzzSet(f *testing.F) {
	for _, seed := range []string{"1.5m", "PT1H", "1:2:3", "$1e3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		var l Limits
		for _, key := range Keys() {
			_ = l.Set(key, value) // whatever is taken must survive the record
		}
		roundTrip(t, l)
	})
}
