package budget

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func TestAPointThatMayMarkThousandsIsRefused(t *testing.T) {
	for typed, want := range map[string]string{
		"output_tokens=100.000": "write 100000 or 100",
		"output_tokens=1.500k":  "write 1500k or 1.5k",
		"cost=$1.250":           "write $1250 or $1.25",
		"cost=2.125":            "write 2125 or 2.1250",
		"duration=3.600":        "write 3600 or 3.6",
		"duration=1h1.500s":     "write 1h1500s or 1h1.5s",
	} {
		key, value, _ := strings.Cut(typed, "=")
		if err := new(Limits).Set(key, value); !strings.Contains(fmt.Sprint(err), "ambiguous") || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", typed, err, want)
		}
	}
	for typed, want := range map[string]string{
		"cost=0.125": "$0.125", "cost=2.1250": "$2.125", "cost=1.25": "$1.25", "cost=1234.567": "$1234.567",
		"output_tokens=1.500e3": "1500 output tokens", "duration=PT1.500S": "1.5s", "duration=00:00:10.500": "10.5s",
	} {
		var limits Limits
		key, value, _ := strings.Cut(typed, "=")
		if err := limits.Set(key, value); err != nil || limits.String() != want {
			t.Errorf("%s gave %s (%v), want %s", typed, limits, err, want)
		}
	}
}

func TestARecordedBudgetIsNeverAmbiguous(t *testing.T) {
	var limits Limits
	if err := json.Unmarshal([]byte(`{"duration":1.125,"cost":2.125}`), &limits); err != nil || limits.String() != "1.125s, $2.125" {
		t.Errorf("got %s, %v", limits, err)
	}
}

func FuzzDecimal(f *testing.F) {
	f.Add("100.000")
	f.Add("1.234h5.678s")
	f.Fuzz(func(t *testing.T, text string) {
		spelt := Decimal(text)
		before, err := strconv.ParseFloat(text, 64)
		after, _ := strconv.ParseFloat(spelt, 64)
		if CheckNumber(spelt) != nil || err == nil && fmt.Sprint(before) != fmt.Sprint(after) {
			t.Errorf("%q became %q", text, spelt)
		}
	})
}
