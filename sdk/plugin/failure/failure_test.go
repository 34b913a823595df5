package failure

import (
	"errors"
	"fmt"
	"testing"
	"time"
)

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		status int
		text   string
		want   Kind
	}{
		{401, "", Refused},
		{403, "rate limit", Refused},
		{429, "slow down", Throttled},
		{429, "Server is temporarily limiting requests (not your usage limit)", Throttled},
		{429, "Rate limit reached. Add a payment method at https://example.test/account/billing", Throttled},
		{0, "rate limit reached; see https://example.test/billing", Throttled},
		{403, "Billing is not enabled for this project", Spent},
		{529, "", Throttled},
		{429, "You exceeded your current quota", Spent},
		{400, "Your credit balance is too low", Spent},
		{400, "prompt is too long: 300000 tokens", Overflow},
		{403, "Project p does not have access to model m", Unlisted},
		{404, "", Retired},
		{503, "", Dropped},
		{0, "read ECONNRESET", Dropped},
		{0, "database is locked", Contended},
		{0, "line 401 of 429", Failed},
	} {
		if got := Classify(c.status, c.text); got != c.want {
			t.Errorf("Classify(%d, %q) = %s, want %s", c.status, c.text, got, c.want)
		}
	}
}

func TestFromKeepsKindResetAndContext(t *testing.T) {
	reset := time.Unix(1000, 0)
	got := From(fmt.Errorf("role a: %w", &Error{Kind: Spent, Message: "limit", ResetAt: reset}))
	if want := (Error{Kind: Spent, Message: "role a: limit", ResetAt: reset}); *got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if KindOf(errors.New("plain")) != Failed || KindOf(nil) != "" {
		t.Error("a plain error is failed, and nil has no kind")
	}
}
