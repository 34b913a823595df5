package budget

import (
	"testing"
	"time"
)

func TestSpentInReadsWhatAMeterSays(t *testing.T) {
	for key, limits := range map[string]Limits{
		"cost": {Cost: new(0.0)}, "output_tokens": {OutputTokens: new(int64(0))}, "quota": {Quota: new(0.0)}, "duration": {Duration: new(time.Duration(0))},
	} {
		for _, owner := range []string{"run", "call", "turn"} {
			err := NewMeter(nil, owner, limits).Check()
			if limit, own := SpentIn(err.Error()); limit != key || own != (owner == "turn") {
				t.Errorf("%q reads as %q, own %v", err, limit, own)
			}
		}
	}
	if limit, own := SpentIn("something else ($1)"); limit != "" || own {
		t.Errorf("another message reads as %q, own %v", limit, own)
	}
}
